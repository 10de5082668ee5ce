package volume

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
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
	o, err := orderOf(req)
	if err != nil {
		return err
	}
	if o.tuning, err = p.tuningOf(r.Context(), req); err != nil {
		return err
	}
	ctx, deadline := r.Context(), time.Now().Add(workLimit)
	if o, err = p.vetReuse(ctx, o); err != nil {
		return err
	}
	var met setbacks
	if o.listed == nil {
		met.failed = p.failedDevices(ctx)
	}
	if dryRun {
		return p.rehearse(w, r, o, met)
	}

	// met.gone grows with every round, so the rounds end.
	for {
		v, outcome, err := p.attempt(ctx, o, met, deadline)
		if err != nil {
			return err
		}
		if outcome.Accepted {
			p.cfg.Log.WithField("volume", v.Name).Info("created the volume")
			w.Header().Set("Location", "/v1/volumes/"+v.Name)
			return rest.Reply(w, http.StatusCreated, o.tuning.present(outcome.Snapshot, v, outcome.Answers))
		}
		limited, cancel := context.WithDeadline(ctx, deadline)
		transaction.AwaitRemovals(limited, p.cfg.Peers, v, outcome.Snapshot.Revision)
		expired := limited.Err() != nil
		cancel()

		if transaction.Refused(v, outcome.Answers) {
			return unfit(v, outcome)
		}
		lost := lostPeers(v, outcome.Answers, met.gone)
		if len(lost) == 0 || expired {
			return rest.Errorf(http.StatusServiceUnavailable, "volume %s was not created, because too few of its bricks could be made: %s. Its claims are returned; clear the cause, or use \"exclude-peers\", and repeat the request",
				v.Name, causes(outcome.Snapshot, v, outcome.Answers, transaction.Stored))
		}
		met.gone = append(met.gone, lost...)
	}
}

// attempt plans, commits and settles one volume.
func (p *Plugin) attempt(ctx context.Context, o order, met setbacks, deadline time.Time) (state.Volume, transaction.Outcome, error) {
	id := uuid.New()
	p.settling.Store(id, nil)
	defer p.settling.Delete(id)

	var v state.Volume
	snap, err := p.update(ctx, o.name, func(c *store.Change) (err error) {
		v, err = p.draft(c, o, id, met)
		return err
	})
	if err != nil {
		return v, transaction.Outcome{}, err
	}
	outcome, err := transaction.Settle(ctx, p.cfg.Store, p.cfg.Peers, v, snap.Revision, deadline)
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

// rehearse answers with the volume as a create would leave it.
func (p *Plugin) rehearse(w http.ResponseWriter, r *http.Request, o order, met setbacks) error {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	c := store.NewChange(snap)
	v, err := p.draft(c, o, uuid.New(), met)
	if err != nil {
		return err
	}
	sites, hoped := p.sites(snap, met), p.hopedFor(c.Snapshot, v)
	for _, b := range c.BricksIn(v) {
		if cause := met.failed[b.DeviceID]; cause != "" && hoped[b.PeerID].Err == nil {
			hoped[b.PeerID].Bricks[b.ID] = wire.BrickReport{Error: cause}
		}
	}
	return rest.Reply(w, http.StatusOK, api.VolumePlan{
		Volume:    o.tuning.present(c.Snapshot, v, hoped),
		Placement: choices(o.under(snap.Policy(), sites), sites, c.BricksIn(v)),
	})
}

// hopedFor is what the owners would answer if all went well on those online.
func (p *Plugin) hopedFor(snap *store.Snapshot, v state.Volume) transaction.Answers {
	return transaction.Suppose(snap.BricksIn(v), func(b state.Brick) (wire.BrickReport, error) {
		if !p.cfg.Peers.Online(b.PeerID) {
			return wire.BrickReport{}, transaction.ErrOffline
		}
		return wire.BrickReport{Provisioned: true, Online: true}, nil
	})
}

func (p *Plugin) sites(snap *store.Snapshot, met setbacks) []site {
	var sites []site
	for _, peer := range snap.Peers() {
		online := p.cfg.Peers.Online(peer.ID) && !slices.Contains(met.gone, peer.ID)
		sites = append(sites, site{peer: peer, online: online, devices: snap.DevicesOf(peer.ID), failed: met.failed})
	}
	return sites
}

// draft plans a volume, and writes it as pending with its bricks and claims.
func (p *Plugin) draft(c *store.Change, o order, id uuid.UUID, met setbacks) (state.Volume, error) {
	if _, ok := c.Volume(o.name); ok {
		return state.Volume{}, rest.Invalid("volume already exists")
	}
	sites := p.sites(c.Snapshot, met)
	o = o.under(c.Policy(), sites)
	v := state.Volume{
		ID: id, Name: o.name, State: state.Created, Capacity: o.capacity, Metadata: o.metadata,
		Pending: true, Creator: p.cfg.Self, Generation: c.Pool().Generation, NoDeferral: o.noDeferral,
		Login: state.Login{Username: uuid.NewString(), Password: rand.Text()},

		AverageFileSize: o.averageFileSize,
	}
	var err error
	if o.listed != nil {
		v.Scattered = o.listed.mayHoldFiles()
		v.Subvols, err = p.draftListed(c, v, *o.listed, met.gone, o.noDeferral)
	} else {
		v.Subvols, err = draftPlanned(c, v, o, sites)
	}
	if err = cmp.Or(err, o.unvetted); err != nil {
		return v, err
	}
	if err := o.tuning.apply(c, &v); err != nil {
		return v, err
	}
	c.Put(v)
	return v, nil
}

func newBrick(v state.Volume, owner state.Peer, dev state.Device, bytes, reservePercent uint64) state.Brick {
	id := uuid.New()
	b := state.Brick{
		BrickRef: state.BrickRef{ID: id, PeerID: owner.ID},
		VolumeID: v.ID, VolumeName: v.Name,
		Host: owner.Host(), Path: path.Join(owner.BrickRoot, id.String(), "brick"),
		DeviceID: dev.ID, Provisioner: dev.Provisioner, RootDevice: dev.Path, VgName: dev.VgName,
		Size: bytes, ReservePercent: reservePercent,
	}
	lay(&b)
	return b
}
