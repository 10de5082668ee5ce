package heal

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// identifyBatch keeps a query of the longest paths within what a peer takes.
	identifyBatch = 128
	// identifyTimeout bounds the wait for one batch.
	identifyTimeout = 2 * time.Second
)

func (p *Plugin) info(w http.ResponseWriter, r *http.Request) error {
	view := glfsheal.View(mux.Vars(r)["view"])
	if view != glfsheal.Pending && view != glfsheal.Summary && view != glfsheal.SplitBrain {
		return rest.Invalid("there is no heal view %q; give %q or %q, or leave it out", view, glfsheal.Summary, glfsheal.SplitBrain)
	}
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	v, err := healable(snap, r)
	if err != nil {
		return err
	}
	// Fragments are never in split-brain, and glfsheal refuses to say so. The
	// summary still tells which bricks answer.
	asked := view
	if view == glfsheal.SplitBrain && !replicated(v) {
		asked = glfsheal.Summary
	}
	var found []glfsheal.Brick
	err = p.withGlfsheal(r.Context(), snap, v, func(client glfsheal.Client) (err error) {
		found, err = client.Info(r.Context(), asked)
		return err
	})
	if errors.As(err, new(glfsheal.Failure)) {
		return rest.Errorf(http.StatusServiceUnavailable,
			"cannot read the heal state of volume %s: %v. See its health for the bricks that are offline", v.Name, err)
	} else if err != nil {
		return err
	}
	bricks := snap.BricksIn(v)
	shown := make([]api.BrickHeal, len(bricks))
	for i, b := range bricks {
		if asked != view {
			found[i].Entries = 0
		}
		p.identify(r.Context(), b, found[i].Files)
		shown[i] = present(b, found[i], view)
	}
	return rest.Reply(w, http.StatusOK, shown)
}

// identify completes files in place, as far as the brick's peer answers: a
// brick serves on while its daemon is down.
func (p *Plugin) identify(ctx context.Context, b state.Brick, files []wire.File) {
	for batch := range slices.Chunk(files, identifyBatch) {
		completed, err := p.ask(ctx, b.BrickRef, batch)
		if err != nil {
			return
		}
		copy(batch, completed)
	}
}

func (p *Plugin) ask(ctx context.Context, brick state.BrickRef, files []wire.File) ([]wire.File, error) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	return p.cfg.Healers.Identify(ctx, wire.FileQuery{Brick: brick, Files: files})
}

func present(b state.Brick, found glfsheal.Brick, view glfsheal.View) api.BrickHeal {
	count := func(n int) *int {
		if found.Status != api.HealConnected {
			n = glfsheal.Unknown
		}
		return &n
	}
	shown := api.BrickHeal{HostID: b.PeerID.String(), Name: brickName(b), Status: found.Status}
	if view == glfsheal.Summary {
		shown.TotalEntries, shown.InHealPending = count(found.Entries), count(found.Pending)
		shown.InSplitBrain, shown.PossiblyHealing = count(found.InSplitBrain), count(found.Healing)
		return shown
	}
	shown.Entries = count(found.Entries)
	for _, file := range found.Files {
		shown.Files = append(shown.Files, presentFile(file))
	}
	return shown
}

func presentFile(f wire.File) api.HealFile {
	shown := api.HealFile{Name: f.Name()}
	if f.GFID != uuid.Nil {
		shown.GFID = f.GFID.String()
	}
	return shown
}
