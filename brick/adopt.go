package brick

import (
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/shd"
)

// running is the GlusterFS processes that a daemon finds as it starts.
type running struct {
	selfHeal *shd.Keeper
	mux      *process.Mux
	// bricks has those of the mux too.
	bricks map[uuid.UUID]*process.Brick
}

// adopt takes handles on them. announce has a shared process fetch its volfiles again.
func adopt(runner *process.Runner, ports *brickport.Allocator, announce func(shared uuid.UUID)) (*running, error) {
	daemon, err := shd.Adopt(runner)
	if err != nil {
		return nil, fmt.Errorf("look for the self-heal daemon: %w", err)
	}
	bricks, err := runner.Adopt()
	if err != nil {
		daemon.Release()
		return nil, fmt.Errorf("look for running bricks: %w", err)
	}
	found := &running{selfHeal: daemon, mux: process.NewMux(runner, ports, announce), bricks: bricks}
	attached, err := found.mux.Adopt()
	if err != nil {
		found.release()
		return nil, fmt.Errorf("look for shared brick processes: %w", err)
	}
	maps.Copy(found.bricks, attached)
	return found, nil
}

// release is for a daemon that does not go on to run.
func (r *running) release() {
	r.mux.Release()
	r.selfHeal.Release()
	for _, p := range r.bricks {
		p.Release()
	}
}
