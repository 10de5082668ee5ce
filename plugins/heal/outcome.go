package heal

import (
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// resolveFile runs the resolution of one file. glfsheal can resolve a file and
// yet say that it was not in split-brain, so the bricks' marks decide that.
func (p *Plugin) resolveFile(ctx context.Context, v state.Volume, file wire.File, resolve func() error) error {
	disputing := slices.IndexFunc(v.Subvols, func(sv state.Subvol) bool {
		marks, ok := p.marksOf(ctx, sv, file)
		return ok && health.InSplitBrain(sv, marks)
	})
	err := resolve()
	if disputing < 0 || !glfsheal.NotInSplitBrain(err) {
		return err
	}
	sv := v.Subvols[disputing]
	switch marks, ok := p.marksOf(ctx, sv, file); {
	case !ok:
		return glfsheal.Failure("a brick that has the file does not answer")
	case health.InSplitBrain(sv, marks):
		return glfsheal.Failure("the request chose no copy among those in dispute, or a self-heal daemon held the file; " +
			"try again, and name a brick that lists the file as the source")
	}
	return nil
}

// marksOf returns a file's marks by slot, if every brick of a subvolume gives them.
func (p *Plugin) marksOf(ctx context.Context, sv state.Subvol, file wire.File) (map[string]wire.Marks, bool) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	marks := map[string]wire.Marks{}
	for _, slot := range sv.Slots {
		found, err := p.cfg.Healers.Identify(ctx, wire.FileQuery{Brick: slot.BrickRef, Files: []wire.File{file}, Marks: true})
		if err != nil || found[0].Marks == nil {
			return nil, false
		}
		marks[slot.Name] = *found[0].Marks
	}
	return marks, true
}
