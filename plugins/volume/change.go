package volume

import (
	"context"
	"maps"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// change commits what plan does to the volume in the request's path, and
// returns the volume as plan left it. The commit holds only if the record is
// as plan saw it, so the changes to one volume take effect one after another.
func (p *Plugin) change(r *http.Request, plan func(*store.Change, *state.Volume) error) (*store.Snapshot, state.Volume, error) {
	var v state.Volume
	name := mux.Vars(r)["volume"]
	snap, err := transaction.UpdateVolume(r.Context(), p.cfg.Store, name, func(c *store.Change) (err error) {
		if v, err = find(c.Snapshot, name); err != nil {
			return err
		}
		return plan(c, &v)
	})
	return snap, v, err
}

func setState(c *store.Change, v *state.Volume, to state.VolumeState) {
	if v.State != to {
		v.State = to
		v.StateChanges++
		c.Put(*v)
	}
}

func (p *Plugin) start(w http.ResponseWriter, r *http.Request) error {
	var req api.VolumeStartRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := p.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State == state.Started && !req.ForceStartBricks {
			return rest.Invalid("volume already started")
		}
		if assumed := p.assumeOnlineOK(c.Snapshot, *v); !transaction.Quorate(*v, assumed, transaction.Serving) {
			return rest.Errorf(http.StatusServiceUnavailable, "too few peers of volume %s are online to start it: %s. Nothing was changed; bring them back and repeat the request",
				v.Name, health.Causes(c.Snapshot, *v, assumed, transaction.Serving))
		}
		setState(c, v, state.Started)
		return nil
	})
	if err != nil {
		return err
	}
	p.cfg.Log.WithField("volume", v.Name).Info("starting the volume")

	for {
		serving := func(a transaction.Answers) bool { return transaction.Quorate(v, a, transaction.Serving) }
		answers := transaction.Converge(ctx, p.cfg.Peers, v, snap.Revision, serving)
		if serving(answers) {
			return rest.Reply(w, http.StatusOK, present(snap, v, answers))
		}
		// The bricks may be down because a later request wants them so.
		now, _ := p.cfg.Store.Read(r.Context())
		latest, _ := now.Volume(v.Name)
		switch {
		case latest.ID != v.ID:
			// A 404 would deny a start on which the later stop relied.
			return rest.Reply(w, http.StatusOK, present(snap, v, answers))
		case latest.State != state.Started:
			return rest.Reply(w, http.StatusOK, present(now, latest, answers))
		case latest.StateChanges == v.StateChanges || ctx.Err() != nil:
			return rest.Errorf(http.StatusServiceUnavailable, "too few bricks of volume %s came online: %s. It stays started and its bricks are retried; clear the cause, or stop it",
				v.Name, health.Causes(snap, v, answers, transaction.Serving))
		}
		snap, v = now, latest
	}
}

func (p *Plugin) stop(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := p.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State != state.Started {
			return rest.Invalid(api.MessageVolumeAlreadyStopped)
		}
		setState(c, v, state.Stopped)
		return nil
	})
	if err != nil {
		return err
	}
	p.cfg.Log.WithField("volume", v.Name).Info("stopping the volume")
	// A stop needs no quorum: a peer that misses it catches up by itself.
	answers := transaction.Converge(ctx, p.cfg.Peers, v, snap.Revision, func(transaction.Answers) bool { return true })
	return rest.Reply(w, http.StatusOK, present(snap, v, answers))
}

func (p *Plugin) delete(w http.ResponseWriter, r *http.Request) error {
	snap, v, err := p.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State == state.Started {
			return rest.Invalid("volume %s is started; stop it before deleting it", v.Name)
		}
		transaction.DropVolume(c, *v)
		return nil
	})
	if err != nil {
		return err
	}
	p.cfg.Log.WithField("volume", v.Name).Info("deleted the volume")
	transaction.AwaitRemovals(r.Context(), p.cfg.Peers, v, snap.Revision)
	return rest.Reply(w, http.StatusNoContent, nil)
}

func editMetadata(req api.VolumeEditRequest, stored map[string]string) (map[string]string, error) {
	if !req.DeleteMetadata {
		return rest.MergeMetadata(stored, req.Metadata)
	}
	kept := maps.Clone(stored)
	for key := range req.Metadata {
		// A key that may not be set may not be deleted.
		if _, err := rest.MergeMetadata(nil, map[string]string{key: ""}); err != nil {
			return nil, err
		}
		delete(kept, key)
	}
	return kept, nil
}

func (p *Plugin) edit(w http.ResponseWriter, r *http.Request) error {
	var req api.VolumeEditRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	snap, v, err := p.change(r, func(c *store.Change, v *state.Volume) error {
		metadata, err := editMetadata(req, v.Metadata)
		if err == nil && !maps.Equal(metadata, v.Metadata) {
			v.Metadata = metadata
			c.Put(*v)
		}
		return err
	})
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, present(snap, v, p.reports(r.Context(), wire.Query{Revision: snap.Revision}, v)))
}
