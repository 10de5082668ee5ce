package volume

import (
	"context"
	"maps"
	"net/http"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// changer serves the changes that make no brick.
type changer struct {
	volumes volumes
	log     logrus.FieldLogger
}

func setState(c *store.Change, v *state.Volume, to state.VolumeState) {
	if v.State != to {
		v.State = to
		v.StateChanges++
		c.Put(*v)
	}
}

func (h changer) start(w http.ResponseWriter, r *http.Request) error {
	var req api.VolumeStartRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := h.volumes.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State == state.Started && !req.ForceStartBricks {
			return rest.Invalid("volume already started")
		}
		if assumed := h.volumes.assumeOnlineOK(c.Snapshot, *v); !transaction.Quorate(*v, assumed, transaction.Serving) {
			return rest.Errorf(http.StatusServiceUnavailable,
				"too few peers of volume %s are online to start it: %s. Nothing was changed; bring them back and repeat the request",
				v.Name, health.Causes(c.Snapshot, *v, assumed, transaction.Serving))
		}
		setState(c, v, state.Started)
		return nil
	})
	if err != nil {
		return err
	}
	h.log.WithField("volume", v.Name).Info("starting the volume")

	for {
		serving := func(a transaction.Answers) bool { return transaction.Quorate(v, a, transaction.Serving) }
		answers := transaction.Converge(ctx, h.volumes.peers, v, snap.Revision, serving)
		if serving(answers) {
			return rest.Reply(w, http.StatusOK, present(snap, v, answers))
		}
		// The bricks may be down because a later request wants them so.
		now, _ := h.volumes.store.Read(r.Context())
		latest, _ := now.Volume(v.Name)
		switch {
		case latest.ID != v.ID:
			// A 404 would deny a start on which the later stop relied.
			return rest.Reply(w, http.StatusOK, present(snap, v, answers))
		case latest.State != state.Started:
			return rest.Reply(w, http.StatusOK, present(now, latest, answers))
		case latest.StateChanges == v.StateChanges || ctx.Err() != nil:
			return rest.Errorf(http.StatusServiceUnavailable,
				"too few bricks of volume %s came online: %s. It stays started and its bricks are retried; clear the cause, or stop it",
				v.Name, health.Causes(snap, v, answers, transaction.Serving))
		}
		snap, v = now, latest
	}
}

func (h changer) stop(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := h.volumes.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State != state.Started {
			return rest.Invalid(api.MessageVolumeAlreadyStopped)
		}
		setState(c, v, state.Stopped)
		return nil
	})
	if err != nil {
		return err
	}
	h.log.WithField("volume", v.Name).Info("stopping the volume")
	// A stop needs no quorum: a peer that misses it catches up by itself.
	answers := transaction.Converge(ctx, h.volumes.peers, v, snap.Revision, func(transaction.Answers) bool { return true })
	return rest.Reply(w, http.StatusOK, present(snap, v, answers))
}

func (h changer) delete(w http.ResponseWriter, r *http.Request) error {
	snap, v, err := h.volumes.change(r, func(c *store.Change, v *state.Volume) error {
		if v.State == state.Started {
			return rest.Invalid("volume %s is started; stop it before deleting it", v.Name)
		}
		transaction.DropVolume(c, *v)
		return nil
	})
	if err != nil {
		return err
	}
	h.log.WithField("volume", v.Name).Info("deleted the volume")
	transaction.AwaitRemovals(r.Context(), h.volumes.peers, v, snap.Revision)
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

func (h changer) edit(w http.ResponseWriter, r *http.Request) error {
	var req api.VolumeEditRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	snap, v, err := h.volumes.change(r, func(c *store.Change, v *state.Volume) error {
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
	return rest.Reply(w, http.StatusOK, present(snap, v, h.volumes.reports(r.Context(), wire.Query{Revision: snap.Revision}, v)))
}

// amend takes the bricks through their start path even if plan changes nothing. The
// commit needs no brick, so a setting that keeps them down can always be taken back.
func (h changer) amend(r *http.Request, plan func(*store.Change, *state.Volume) error) (api.Volume, error) {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := h.volumes.change(r, plan)
	if err != nil {
		return api.Volume{}, err
	}
	enough := func(a transaction.Answers) bool {
		return v.State != state.Started || transaction.Quorate(v, a, transaction.Serving)
	}
	answers := transaction.Converge(ctx, h.volumes.peers, v, snap.Revision, enough)
	if !enough(answers) {
		// The bricks may be down because a later request wants them so.
		now, _ := h.volumes.store.Read(r.Context())
		if latest, _ := now.Volume(v.Name); latest.ID == v.ID && latest.StateChanges == v.StateChanges {
			return api.Volume{}, rest.Errorf(http.StatusServiceUnavailable,
				"the change is recorded, but too few bricks of volume %s are online: %s. Each takes it when it is back",
				v.Name, health.Causes(snap, v, answers, transaction.Serving))
		}
	}
	return present(snap, v, answers), nil
}
