package volume

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func (p *Plugin) create(w http.ResponseWriter, r *http.Request) error {
	dryRun, err := rest.Flag(r, "dry-run")
	if err != nil {
		return err
	}
	var req api.VolumeCreateRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	o, err := specOf(req)
	if err != nil {
		return err
	}
	if o.options, err = p.optionsOf(r.Context(), req); err != nil {
		return err
	}
	ctx, deadline := r.Context(), time.Now().Add(transaction.WorkTimeout)
	if o, err = p.checkReuse(ctx, o); err != nil {
		return err
	}
	var outages candidate.Outages
	if o.listed == nil {
		outages.Devices = p.cfg.Finder.FailedDevices(ctx)
	}
	if dryRun {
		return p.dryRun(w, r, o, outages)
	}

	// outages.Peers grows with every round, so the rounds end.
	for {
		v, outcome, err := p.attempt(ctx, o, outages, deadline)
		if err != nil {
			return err
		}
		if outcome.Accepted {
			p.cfg.Log.WithField("volume", v.Name).Info("created the volume")
			w.Header().Set("Location", "/v1/volumes/"+v.Name)
			return rest.Reply(w, http.StatusCreated, o.options.present(outcome.Snapshot, v, outcome.Answers))
		}
		limited, cancel := context.WithDeadline(ctx, deadline)
		transaction.AwaitRemovals(limited, p.cfg.Peers, v, outcome.Snapshot.Revision)
		expired := limited.Err() != nil
		cancel()

		if transaction.Refused(v, outcome.Answers) {
			return draft.Unfit(v, outcome)
		}
		lost := lostPeers(v, outcome.Answers, outages.Peers)
		if len(lost) == 0 || expired {
			return rest.Errorf(http.StatusServiceUnavailable, "volume %s was not created, because too few of its bricks could be made: %s. Its claims are returned; clear the cause, or use \"exclude-peers\", and repeat the request",
				v.Name, health.Causes(outcome.Snapshot, v, outcome.Answers, transaction.Stored))
		}
		outages.Peers = append(outages.Peers, lost...)
	}
}

// attempt plans, commits and finalizes one volume.
func (p *Plugin) attempt(ctx context.Context, o createSpec, outages candidate.Outages, deadline time.Time) (state.Volume, transaction.Outcome, error) {
	id := uuid.New()
	release := p.cfg.Finalizer.Hold(id)
	defer release()

	var v state.Volume
	snap, err := transaction.UpdateVolume(ctx, p.cfg.Store, o.name, func(c *store.Change) (err error) {
		v, err = p.draftVolume(c, o, id, outages)
		return err
	})
	if err != nil {
		return v, transaction.Outcome{}, err
	}
	outcome, err := transaction.Finalize(ctx, p.cfg.Store, p.cfg.Peers, v, snap.Revision, deadline)
	if err != nil && !errors.Is(err, store.ErrUnknownOutcome) {
		// The volume is recorded, and any daemon may yet accept it.
		err = fmt.Errorf("%w (%s)", store.ErrUnknownOutcome, err.Error())
	}
	return v, outcome, err
}

// lostPeers lists the owners, other than the known ones, that turned out to be
// offline, provided that nothing else went wrong.
func lostPeers(v state.Volume, answers transaction.Answers, known []uuid.UUID) []uuid.UUID {
	var lost []uuid.UUID
	for _, slot := range v.Slots() {
		report, err := answers.Brick(slot.BrickRef)
		switch {
		case !errors.Is(err, transaction.ErrOffline) && !transaction.Stored(report):
			return nil
		case err != nil && !slices.Contains(known, slot.PeerID) && !slices.Contains(lost, slot.PeerID):
			lost = append(lost, slot.PeerID)
		}
	}
	return lost
}

// dryRun answers with the volume as a create would leave it.
func (p *Plugin) dryRun(w http.ResponseWriter, r *http.Request, o createSpec, outages candidate.Outages) error {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	c := store.NewChange(snap)
	v, err := p.draftVolume(c, o, uuid.New(), outages)
	if err != nil {
		return err
	}
	candidates, assumed := p.cfg.Finder.List(snap, outages), p.assumeOnlineOK(c.Snapshot, v)
	for _, b := range c.BricksIn(v) {
		if cause := outages.Devices[b.DeviceID]; cause != "" && assumed[b.PeerID].Err == nil {
			assumed[b.PeerID].Bricks[b.ID] = wire.BrickReport{Error: cause}
		}
	}
	choices := []api.PeerChoice{}
	if o.listed == nil {
		choices = placement.Explain(o.under(snap.Policy(), candidates).request(), candidates, c.BricksIn(v))
	}
	return rest.Reply(w, http.StatusOK, api.VolumePlan{
		Volume:    o.options.present(c.Snapshot, v, assumed),
		Placement: choices,
	})
}

// assumeOnlineOK is what the owners would answer if all went well on those online.
func (p *Plugin) assumeOnlineOK(snap *store.Snapshot, v state.Volume) transaction.Answers {
	return transaction.Suppose(snap.BricksIn(v), func(b state.Brick) (wire.BrickReport, error) {
		if !p.cfg.Peers.Online(b.PeerID) {
			return wire.BrickReport{}, transaction.ErrOffline
		}
		return wire.BrickReport{Provisioned: true, Online: true}, nil
	})
}

// draftVolume plans a volume, and writes it as pending with its bricks and claims.
func (p *Plugin) draftVolume(c *store.Change, o createSpec, id uuid.UUID, outages candidate.Outages) (state.Volume, error) {
	if _, ok := c.Volume(o.name); ok {
		return state.Volume{}, rest.Invalid("volume already exists")
	}
	candidates := p.cfg.Finder.List(c.Snapshot, outages)
	o = o.under(c.Policy(), candidates)
	v := state.Volume{
		ID: id, Name: o.name, State: state.Created, Capacity: o.capacity, Metadata: o.metadata,
		Pending: true, Creator: p.cfg.Self, Generation: c.Pool().Generation, NoDeferral: o.noDeferral,
		Login: state.Login{Username: uuid.NewString(), Password: rand.Text()},

		AverageFileSize: o.averageFileSize,
	}
	var err error
	if o.listed != nil {
		v.Scattered = o.listed.mayHoldFiles()
		v.Subvols, err = p.draftListed(c, v, *o.listed, outages.Peers, o.noDeferral)
	} else {
		v.Subvols, err = draftPlanned(c, v, o, candidates)
	}
	if err = cmp.Or(err, o.unchecked); err != nil {
		return v, err
	}
	if err := o.options.apply(c, &v); err != nil {
		return v, err
	}
	v = v.Counted(c.Format())
	c.Put(v)
	return v, nil
}
