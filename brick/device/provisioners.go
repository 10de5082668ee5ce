//go:build !simulated

package device

import (
	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

// newProvisioners takes what lists the paths of the peer's loop devices.
func newProvisioners(paths func() []string) map[state.Provisioner]storage.Provisioner {
	return map[state.Provisioner]storage.Provisioner{
		state.Loop: &loop.Provisioner{Paths: paths},
		state.LVM:  &lvm.Provisioner{},
	}
}
