// Package chaos runs a real pool under seeded faults, while workers race
// requests through all its peers and clients write to it. Afterwards it checks,
// from outside the daemons, that nothing was lost, leaked or left stuck.
//
// The seed fixes the faults and each worker's dice. It cannot fix how the
// processes interleave, so a seed that failed may take several runs to fail again.
package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// Config describes one run.
type Config struct {
	Seed  uint64
	Peers int
	// For is how long new faults begin.
	For time.Duration
	// KeepLogs keeps the history and the logs of a run that passed too.
	KeepLogs bool
	// Multiplex is "on", "off", or empty for the pool's default.
	Multiplex string
	// Workload is Creates, Mixed or Shared.
	Workload string
	// Faults chooses their kinds; see parseFaults.
	Faults string
}

// Run makes a pool, runs it under faults and checks it. It adds what it did to
// totals, even if it fails.
func Run(t pool.T, rig *pool.Rig, cfg Config, totals *Totals) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed; the same faults again: make chaos SEED=%[1]d PEERS=%d FOR=%s MULTIPLEX=%s WORKLOAD=%s FAULTS=%s",
				cfg.Seed, cfg.Peers, cfg.For, cfg.Multiplex, cfg.Workload, cfg.Faults)
		}
		totals.addRun(t.Failed())
	})
	kinds, err := parseFaults(cfg.Faults)
	require.NoError(t, err)
	p := rig.New(t, pool.Spec{
		Peers: cfg.Peers, DeviceSize: 16 * pool.GiB, Client: true, StateDisks: true, KeepLogs: cfg.KeepLogs,
		// Where there are peers to spare, the longer faults get a voter replaced.
		Flags: []string{"--unknown-grace=1s", "--not-ready-grace=3s"},
	})
	if cfg.Multiplex != "" {
		p.SetMultiplex(cfg.Multiplex == "on")
	}
	h := newHistory()
	defer func() {
		totals.addOperations(h.all())
		assert.NoError(t, h.save(p.LogDir()))
	}()

	own := newWorker(workers, cfg.Seed, p, h)
	clients := []*pool.Node{p.Client}
	var load workload
	if cfg.Workload != Creates {
		clients = append(clients, p.NewNode("client2"))
		load = startMixed(t, p, clients, own, cfg)
	} else {
		load = startCreates(t, p, own, cfg.Seed)
	}

	faults := schedule(cfg.Seed, cfg.Peers, cfg.For, kinds)
	raceDuring(t, p, own, cfg.Seed, func() { totals.addFaults(inject(t, p, clients, h, faults)) })
	h.note("the faults and the requests have ended")
	defer load.addTo(totals)
	verify(t, p, own, load)
}

// raceDuring has the workers send requests while faults runs. Meanwhile own
// replaces bricks.
func raceDuring(t pool.T, p *pool.Pool, own *worker, seed uint64, faults func()) {
	var racing sync.WaitGroup
	defer racing.Wait()
	running, stop := context.WithCancel(t.Context())
	defer stop()
	racing.Go(func() { own.replaceInLulls(t.Context(), running) })
	for id := range workers {
		w := newWorker(id, seed, p, own.history)
		w.kept, w.widened = own.kept, own.widened
		racing.Go(func() { w.race(t.Context(), running) })
	}
	faults()
}

// verify makes every check of a pool that is left alone.
func verify(t pool.T, p *pool.Pool, own *worker, load workload) {
	ctx := t.Context()
	// The history is worth checking even if the pool never recovers.
	defer func() { assert.NoError(t, checkHistory(own.history.all(), p.LogDir())) }()
	// So are the files. Reading heals them, so a failure's evidence goes first.
	readBack := sync.OnceFunc(func() {
		failed := t.Failed()
		if failed {
			assert.NoError(t, keepBricks(ctx, p))
		}
		assert.NoError(t, load.readBack(ctx))
		if t.Failed() && !failed {
			assert.NoError(t, keepBricks(ctx, p))
		}
	})
	defer readBack()

	load.finish()
	p.AwaitLiveness()
	p.AwaitVoters(3)
	volumes := awaitHealth(t, p, recovered)
	own.history.note("the pool has recovered")
	for _, v := range volumes {
		// There is no second try: Healthy must mean that the copies are the same.
		if v.State == api.VolumeStarted {
			assert.NoError(t, load.checkBricks(ctx, v))
		}
	}
	// Only now come commands, for the heals that wait for a start.
	for _, v := range volumes {
		if v.State != api.VolumeStarted {
			require.NoError(t, own.send(ctx, own.doors[0], start, v.Name))
		}
	}
	for _, v := range awaitHealth(t, p, settled) {
		assert.NoError(t, load.checkBricks(ctx, v))
	}
	readBack()
	// These reads hold every peer to all that was acknowledged.
	for _, via := range own.doors {
		pool.Eventually(t, fmt.Sprintf("%s lists the volumes", via.name), func(ctx context.Context) error { return own.list(ctx, via) })
	}
	p.Audit()
	pool.Eventually(t, "the pool finds itself in order", func(ctx context.Context) error { return checkOwnVerdict(ctx, p) })
	own.history.note("the pool is checked")
}

func awaitHealth(t pool.T, p *pool.Pool, ok func(api.Volume) bool) (volumes []api.Volume) {
	pool.Eventually(t, "every volume is Healthy", func(ctx context.Context) (err error) {
		volumes, err = checkHealth(ctx, p, ok)
		return err
	})
	return volumes
}
