package process

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

// programsTimeout is short, since a report waits for it and can do without.
const programsTimeout = 2 * time.Second

// Programs returns what some of a brick's clients call themselves, by rpc.Connection.Process.
// It leaves out those of which it cannot find that out now.
func (r *Runner) Programs(ctx context.Context, b *Brick, processes []string) map[string]string {
	var asked map[string]string
	if slices.ContainsFunc(processes, func(process string) bool { _, known := b.programs.Load(process); return !known }) {
		asked = r.askPrograms(ctx, b)
	}
	programs := map[string]string{}
	for _, process := range processes {
		if name, ok := asked[process]; ok {
			b.programs.Store(process, name)
		}
		if name, ok := b.programs.Load(process); ok {
			programs[process], _ = name.(string)
		}
	}
	return programs
}

func (r *Runner) askPrograms(ctx context.Context, b *Brick) (programs map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, programsTimeout)
	defer cancel()
	if b.attachment == nil {
		programs, _ = rpc.Control{Socket: r.brickFiles(b.ID).socket}.Programs(ctx, b.Path, b.Path) // a name is only shown
		return programs
	}
	p := b.attachment.process
	_ = p.withControlLock(ctx, func(ctx context.Context) (err error) { // a name is only shown
		// The process looks for the brick through the translators of all, and takes no lock.
		var changing bool
		p.locked(func() { changing = p.hasAttachment(func(a *attachment) bool { return a.Stage != serving }) })
		if !changing {
			programs, err = p.control().Programs(ctx, p.id.String(), b.Path)
		}
		return err
	})
	return programs
}
