//go:build simulated

package device

import (
	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

func newProvisioners(func() []string) map[state.Provisioner]storage.Provisioner {
	return map[state.Provisioner]storage.Provisioner{state.Loop: fake.Provisioner{}}
}
