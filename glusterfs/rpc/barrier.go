package rpc

import (
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// withBarrier returns a file's text, with its barrier up while the caller's graph is new.
// After that the caller is told to fetch again.
//
// libgfapi needs no barrier, and must not have one: if that were lowered while it held
// the answer to an asynchronous call, the program would hang for good.
func (c *session) withBarrier(name string, file Volfile) string {
	if file.NewGraph && surelyAMount(name) {
		c.barrierEnds = time.Now().Add(volfile.BarrierTime)
		time.AfterFunc(volfile.BarrierTime, func() { wake.Nudge(c.changed) })
	}
	if time.Now().Before(c.barrierEnds) {
		return volfile.RaiseBarrier(file.Text)
	}
	return file.Text
}
