// Package layout has the former names of package dht, until their callers have changed.
package layout

import (
	"os"

	"github.com/bricklayer-storage/bricklayer/glusterfs/dht"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

const MarkAttribute = ondisk.MDSAttribute

type Replica = dht.Replica

func Seed(brick string) error   { return dht.Seed(brick) }
func Forget(brick string) error { return dht.Forget(brick) }
func Mark(root *os.File, after string, progress func(string) error) error {
	return dht.SetMDS(root, after, progress)
}
func Spread(root *os.File, v state.Volume, after string, progress func(string) error) error {
	return dht.Spread(root, v, after, progress)
}
func Link(root *os.File, v state.Volume, after string, progress func(string) error) error {
	return dht.Link(root, v, after, progress)
}
func Fix(root *os.File, v state.Volume, replicas func() []Replica, after string, progress func(string) error) error {
	return dht.Fix(root, v, replicas, after, progress)
}
func Replicas(v state.Volume, describe func(state.Slot) (string, bool)) []Replica {
	return dht.Replicas(v, describe)
}
