package rpc

import (
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// withBarrier returns a file's text, with its barrier up while the caller's graph is new.
// After that the caller is told to fetch again.
func (c *session) withBarrier(file Volfile) string {
	if file.NewGraph {
		c.barrierEnds = time.Now().Add(volfile.BarrierTime)
		time.AfterFunc(volfile.BarrierTime, func() { wake.Nudge(c.changed) })
	}
	if time.Now().Before(c.barrierEnds) {
		return volfile.RaiseBarrier(file.Text)
	}
	return file.Text
}
