package volume

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/pending"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// fault is what is wrong with a peer.
type fault int

const (
	sound fault = iota
	off
	// justOff is off, but not yet known to be.
	justOff
	hanging
	// failing cannot make, start or remove bricks.
	failing
)

// pool is a real store with peers that only keep its records.
type pool struct {
	t     *testing.T
	etcd  *storetest.Etcd
	store *store.Store

	mu     sync.Mutex
	faults map[uuid.UUID]fault
}

func newPool(t *testing.T, totals ...uint64) *pool {
	t.Parallel()
	var records []any
	for _, s := range candidatesOf(totals...) {
		records = append(records, s.Peer, s.Devices[0])
	}
	etcd := storetest.Start(t, records...)
	return &pool{t: t, etcd: etcd, store: etcd.Store(uuid.New()), faults: map[uuid.UUID]fault{}}
}

func (p *pool) set(f fault, peers ...int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range peers {
		p.faults[peerID(n)] = f
	}
}

func (p *pool) fault(peer uuid.UUID) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults[peer]
}

func (p *pool) Online(peer uuid.UUID) bool { return p.fault(peer) != off }

func (p *pool) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	f := p.fault(peer)
	switch f {
	case off, justOff:
		return wire.Report{}, transaction.ErrOffline
	case hanging:
		<-ctx.Done()
		return wire.Report{}, ctx.Err()
	}
	// Only a peer that hangs is ever late, however slow the machine is.
	if !errors.Is(ctx.Err(), context.Canceled) {
		ctx = p.t.Context()
	}
	snap, err := p.store.Reach(ctx, q.Revision)
	if q.Converge && f == sound {
		snap, err = p.store.Update(ctx, func(c *store.Change) error {
			for _, b := range c.BricksOf(peer) {
				if b.VolumeID == q.VolumeID && !b.Provisioned {
					b.Provisioned = true
					c.Put(b)
				}
			}
			for _, removal := range c.RemovalsOf(peer) {
				transaction.FinishRemoval(c, removal.Brick.BrickRef)
			}
			return nil
		})
	}
	if err != nil {
		return wire.Report{}, err
	}
	report := wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{}}
	for _, b := range snap.BricksOf(peer) {
		v, _ := snap.Volume(b.VolumeName)
		r := wire.BrickReport{Provisioned: b.Provisioned, Online: v.State == state.Started && b.Provisioned && f == sound}
		if f == failing {
			r.Error = "disk on fire"
		}
		if q.Usage {
			r.Usage = wire.Usage{Capacity: b.Size, Free: b.Size}
		}
		report.Bricks[b.ID] = r
	}
	return report, nil
}

func (p *pool) snapshot() *store.Snapshot {
	snap, err := p.store.Sync(p.t.Context())
	require.NoError(p.t, err)
	return snap
}

// requireClaims checks each device's claims, and that bricks explain them.
func (p *pool) requireClaims(want ...uint64) {
	p.t.Helper()
	snap := p.snapshot()
	for n, dev := range snap.Devices() {
		var sum uint64
		for _, b := range snap.BricksOf(dev.PeerID) {
			sum += b.Claim
		}
		require.Equal(p.t, want[n], dev.Claimed, "peer %d", n)
		require.Equal(p.t, want[n], sum, "peer %d", n)
	}
}

// daemon is one peer's plugin.
type daemon struct {
	*Plugin
	finalizer *pending.Finalizer
	t         *testing.T
	router    *mux.Router
}

func (p *pool) daemon(n int) daemon { return p.daemonWith(n, p) }

func (p *pool) daemonWith(n int, peers transaction.Peers) daemon {
	log, _ := test.NewNullLogger()
	records := p.etcd.Store(peerID(n))
	finder := candidate.NewFinder(records, peers)
	repairs := repair.New(repair.Config{Store: records, Peers: peers, Finder: finder, Log: log})
	finalizer := pending.New(pending.Config{Self: peerID(n), Store: records, Peers: peers, Log: log})
	plugin := New(Config{Self: peerID(n), Store: records, Peers: peers, Finder: finder, Repairs: repairs, Finalizer: finalizer, Log: log})
	router := mux.NewRouter()
	for _, route := range plugin.Routes() {
		router.Methods(route.Method).Path(route.Path).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := route.Handler(w, r); rest.StatusOf(err) != 0 {
				rest.Fail(w, rest.StatusOf(err), err.Error())
			} else if err != nil {
				rest.Fail(w, http.StatusInternalServerError, err.Error())
			}
		})
	}
	return daemon{Plugin: plugin, finalizer: finalizer, t: p.t, router: router}
}

func (d daemon) run() {
	var wg sync.WaitGroup
	wg.Go(func() { d.finalizer.Run(d.t.Context()) })
	d.t.Cleanup(wg.Wait)
}

type response struct {
	*httptest.ResponseRecorder
	t *testing.T
}

func (d daemon) send(ctx context.Context, method, path string, body any) response {
	raw, err := json.Marshal(body)
	assert.NoError(d.t, err)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	w := httptest.NewRecorder()
	d.router.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, "/v1/volumes"+path, bytes.NewReader(raw)))
	return response{w, d.t}
}

func (d daemon) GET(path string) response { return d.send(d.t.Context(), http.MethodGet, path, nil) }

func (d daemon) POST(path string, body any) response {
	return d.send(d.t.Context(), http.MethodPost, path, body)
}

func (d daemon) DELETE(path string) response {
	return d.send(d.t.Context(), http.MethodDelete, path, nil)
}

func (r response) is(status int) response {
	r.t.Helper()
	require.Equal(r.t, status, r.Code, r.Body.String())
	return r
}

func decode[T any](r response, status int) (body T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.is(status).Body.Bytes(), &body))
	return body
}

func (r response) volume(status int) api.Volume {
	r.t.Helper()
	return decode[api.Volume](r, status)
}

func (r response) failure(status int) string {
	r.t.Helper()
	return decode[api.ErrorResponse](r, status).Errors[0].Message
}

// interrupted runs a step before the first question about bricks reaches a peer.
type interrupted struct {
	*pool
	once sync.Once
	step func()
}

func (i *interrupted) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	if !q.DevicesOnly {
		i.once.Do(i.step)
	}
	return i.pool.Ask(ctx, peer, q)
}

const (
	mib = storage.MiB
	gib = 1024 * mib
)

type request = api.VolumeCreateRequest

func peerID(n int) uuid.UUID { return uuid.UUID{1, byte(n)} }

// sitesOf returns online peers a, b, c and so on, each with one loop device.
func candidatesOf(totals ...uint64) []placement.Candidate {
	var candidates []placement.Candidate
	for n, total := range totals {
		peer := state.Peer{ID: peerID(n), Presence: state.Presence{
			Name: string(rune('a' + n)), ClientAddress: fmt.Sprintf("host%d:24007", n), BrickRoot: "/bricks",
		}}
		dev := state.Device{ID: uuid.UUID{2, byte(n)}, PeerID: peer.ID, Path: "/data", Provisioner: state.Loop, Total: total}
		candidates = append(candidates, placement.Candidate{Peer: peer, Online: true, Devices: []state.Device{dev}})
	}
	return candidates
}

func mustSpec(t testing.TB, req request) createSpec {
	req.Name = "v"
	o, err := specOf(req)
	require.NoError(t, err)
	return o
}
