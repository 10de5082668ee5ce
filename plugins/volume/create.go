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
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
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

// creator serves creates and their dry runs.
type creator struct {
	self      uuid.UUID
	volumes   volumes
	finder    *candidate.Finder
	finalizer Finalizer
	installed *option.Installed
	log       logrus.FieldLogger
}

func (h creator) create(w http.ResponseWriter, r *http.Request) error {
	dryRun, err := rest.Flag(r, "dry-run")
	if err != nil {
		return err
	}
	var req api.VolumeCreateRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	spec, err := specOf(req)
	if err != nil {
		return err
	}
	if spec.options, err = h.optionsOf(r.Context(), req); err != nil {
		return err
	}
	ctx, deadline := r.Context(), time.Now().Add(transaction.WorkTimeout)
	if spec, err = h.checkReuse(ctx, spec); err != nil {
		return err
	}
	var outages candidate.Outages
	if spec.listed == nil {
		outages.Devices = h.finder.FailedDevices(ctx)
	}
	if dryRun {
		return h.dryRun(w, r, spec, outages)
	}

	// outages.Peers grows with every round, so the rounds end.
	for {
		v, outcome, err := h.attempt(ctx, spec, outages, deadline)
		if err != nil {
			return err
		}
		if outcome.Accepted {
			h.log.WithField("volume", v.Name).Info("created the volume")
			w.Header().Set("Location", "/v1/volumes/"+v.Name)
			return rest.Reply(w, http.StatusCreated, spec.options.present(outcome.Snapshot, v, outcome.Answers))
		}
		limited, cancel := context.WithDeadline(ctx, deadline)
		transaction.AwaitRemovals(limited, h.volumes.peers, v, outcome.Snapshot.Revision)
		expired := limited.Err() != nil
		cancel()

		if transaction.Refused(v, outcome.Answers) {
			return draft.Unfit(v, outcome)
		}
		lost := lostPeers(v, outcome.Answers, outages.Peers)
		if len(lost) == 0 || expired {
			return rest.Errorf(http.StatusServiceUnavailable, "volume %s was not created, because too few of its bricks could be made: %s. "+
				"Its claims are returned; clear the cause, or use \"exclude-peers\", and repeat the request",
				v.Name, health.Causes(outcome.Snapshot, v, outcome.Answers, transaction.Stored))
		}
		outages.Peers = append(outages.Peers, lost...)
	}
}

// attempt plans, commits and finalizes one volume.
func (h creator) attempt(
	ctx context.Context, spec createSpec, outages candidate.Outages, deadline time.Time,
) (state.Volume, transaction.Outcome, error) {
	id := uuid.New()
	release := h.finalizer.Hold(id)
	defer release()

	var v state.Volume
	snap, err := transaction.UpdateVolume(ctx, h.volumes.store, spec.name, func(c *store.Change) (err error) {
		v, err = h.draftVolume(c, spec, id, outages)
		return err
	})
	if err != nil {
		return v, transaction.Outcome{}, err
	}
	outcome, err := transaction.Finalize(ctx, h.volumes.store, h.volumes.peers, v, snap.Revision, deadline)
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
func (h creator) dryRun(w http.ResponseWriter, r *http.Request, spec createSpec, outages candidate.Outages) error {
	snap, stale := h.volumes.store.Read(r.Context())
	rest.MarkStale(w, stale)
	c := store.NewChange(snap)
	v, err := h.draftVolume(c, spec, uuid.New(), outages)
	if err != nil {
		return err
	}
	candidates, assumed := h.finder.List(snap, outages), h.volumes.assumeOnlineOK(c.Snapshot, v)
	for _, b := range c.BricksIn(v) {
		if cause := outages.Devices[b.DeviceID]; cause != "" && assumed[b.PeerID].Err == nil {
			assumed[b.PeerID].Bricks[b.ID] = wire.BrickReport{Error: cause}
		}
	}
	choices := []api.PeerChoice{}
	if spec.listed == nil {
		choices = placement.Explain(spec.under(snap.Policy(), candidates).request(), candidates, c.BricksIn(v))
	}
	return rest.Reply(w, http.StatusOK, api.VolumePlan{
		Volume:    spec.options.present(c.Snapshot, v, assumed),
		Placement: choices,
	})
}

// draftVolume plans a volume, and writes it as pending with its bricks and claims.
func (h creator) draftVolume(c *store.Change, spec createSpec, id uuid.UUID, outages candidate.Outages) (state.Volume, error) {
	if _, ok := c.Volume(spec.name); ok {
		return state.Volume{}, rest.Invalid("volume already exists")
	}
	candidates := h.finder.List(c.Snapshot, outages)
	spec = spec.under(c.Policy(), candidates)
	v := state.Volume{
		ID: id, Name: spec.name, State: state.Created, Capacity: spec.capacity, Metadata: spec.metadata,
		Pending: true, Creator: h.self, Generation: c.Pool().Generation, NoDeferral: spec.noDeferral,
		Login: state.Login{Username: uuid.NewString(), Password: rand.Text()},

		AverageFileSize: spec.averageFileSize,
	}
	var err error
	if spec.listed != nil {
		v.Scattered = spec.listed.mayHoldFiles()
		v.Subvols, err = h.volumes.draftListed(c, v, *spec.listed, outages.Peers, spec.noDeferral)
	} else {
		v.Subvols, err = draftPlanned(c, v, spec, candidates)
	}
	if err = cmp.Or(err, spec.unchecked); err != nil {
		return v, err
	}
	if err := spec.options.apply(c, &v); err != nil {
		return v, err
	}
	v = v.Counted(c.Format())
	c.Put(v)
	return v, nil
}
