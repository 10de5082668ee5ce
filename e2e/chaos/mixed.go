package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	agentPort        = 8080
	longestOperation = 2 * time.Minute
	// distributedName gains a subvolume as its clients begin.
	distributedName = "distributed"
)

// mixed is the workloads Mixed and Shared. Each volume has as many editors as clients.
type mixed struct {
	t       pool.T
	pool    *pool.Pool
	history *history
	editors map[string][]*editor
	// stop waits for each editor's last operation, and abandon does not.
	stop, abandon func()
}

func startMixed(t pool.T, p *pool.Pool, clients []*pool.Node, own *worker, cfg Config) workload {
	ctx, seed := t.Context(), cfg.Seed
	installAgent(t, p, clients...)
	var agents []files.Agent
	for _, client := range clients {
		agents = append(agents, startAgent(t, p, client))
	}
	logFile, err := os.Create(filepath.Join(p.LogDir(), "files.log"))
	require.NoError(t, err)
	t.Cleanup(func() { logFile.Close() })
	logger := log.New(logFile, "", log.Ltime|log.Lmicroseconds|log.LUTC)

	var editing sync.WaitGroup
	operating, abandon := context.WithCancel(ctx)
	running, stop := context.WithCancel(operating)
	m := &mixed{t: t, pool: p, history: own.history, editors: map[string][]*editor{}}
	m.stop, m.abandon = func() { stop(); editing.Wait() }, func() { abandon(); editing.Wait() }
	t.Cleanup(m.abandon)
	own.kept, own.widened = []string{"replica-3", "arbiter", "disperse", "replica-2", distributedName}, []string{distributedName}
	for i, s := range []shape{replicated, arbitrated, dispersed, paired, shape(seed % uint64(shapes))} {
		name, via := own.kept[i], own.doors[i%len(own.doors)]
		require.NoError(t, own.create(ctx, via, name, s, 2*largeSize))
		require.NoError(t, own.send(ctx, via, start, name))
		var mounts []mounted
		for j, client := range clients {
			mounts = append(mounts, mounted{client.Name(), client.Mount(p.Peers[(i+j)%len(p.Peers)], name).Dir, agents[j]})
		}
		for j := range clients {
			random := rand.New(rand.NewPCG(seed, uint64(i+1)<<32|uint64(j)))
			e := &editor{id: j, volume: name, mounts: mounts[j : j+1], random: random, log: logger}
			if cfg.Workload == Shared {
				e.mounts = mounts
			}
			m.editors[name] = append(m.editors[name], e)
		}
	}
	for _, editors := range m.editors {
		for _, e := range editors {
			editing.Go(func() { e.edit(operating, running) })
		}
	}
	m.awaitProgress(t)
	require.NoError(t, own.send(ctx, own.doors[0], widen, distributedName))
	return m
}

// installAgent puts this program on the peers and clients. Its main function
// must call files.AgentMain when it runs under that name.
func installAgent(t pool.T, p *pool.Pool, clients ...*pool.Node) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, peer := range p.Peers {
		peer.Install(files.AgentName, self)
	}
	for _, client := range clients {
		client.Install(files.AgentName, self)
	}
}

func startAgent(t pool.T, p *pool.Pool, client *pool.Node) (agent files.Agent) {
	client.Background(files.AgentName, "serve", netip.AddrPortFrom(client.Host.Address(), agentPort).String())
	pool.Eventually(t, "the agent on "+client.Name()+" answers", func(ctx context.Context) error {
		conn, err := p.Dial(ctx, client, agentPort)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			agent = files.NewAgent(conn)
		}
		return err
	})
	return agent
}

// awaitProgress waits until each editor has made several more changes through each mount.
func (m *mixed) awaitProgress(t pool.T) {
	for _, editors := range m.editors {
		for _, e := range editors {
			e.resetProgress()
		}
	}
	pool.Eventually(t, "every mount takes changes", func(context.Context) error {
		var errs []error
		for _, editors := range m.editors {
			for _, e := range editors {
				errs = append(errs, e.checkProgress())
			}
		}
		return errors.Join(errs...)
	})
}

// goingOn fails a run without ending it, so that the later checks are made too.
type goingOn struct{ pool.T }

func (goingOn) FailNow() {}

func (m *mixed) finish() {
	m.awaitProgress(goingOn{m.t})
	// An operation that hangs must not hang the run.
	defer time.AfterFunc(longestOperation, m.abandon).Stop()
	m.stop()
	for _, editors := range m.editors {
		for _, e := range editors {
			require.NoError(m.t, e.abandoned, "an operation on %s", e.volume)
		}
	}
}

func (m *mixed) addTo(totals *Totals) {
	for _, editors := range m.editors {
		for _, e := range editors {
			for _, kind := range files.Kinds() {
				totals.addFileOperations(kind, e.done[kind], e.failed[kind])
			}
		}
	}
}

func (m *mixed) checkBricks(ctx context.Context, volume api.Volume) error {
	return checkBricksMatch(ctx, m.pool, volume)
}

func (m *mixed) readBack(ctx context.Context) error {
	m.abandon()
	var errs []error
	for volume, editors := range m.editors {
		var trees []files.Outcome
		for _, e := range editors {
			trees = append(trees, e.trees...)
			errs = append(errs, e.wrongReads...)
		}
		err := checkTrees(ctx, m.pool, volume, trees)
		if errs = append(errs, err); err == nil {
			m.history.note("the %d trees of %s read back", len(trees), volume)
		}
	}
	return errors.Join(errs...)
}

// checkTrees holds a new mount, which has nothing in its cache, against the model.
func checkTrees(ctx context.Context, p *pool.Pool, volume string, trees []files.Outcome) error {
	found, err := walkVolume(ctx, p, volume, "defaults")
	if err == nil {
		err = files.Check(found, trees)
	}
	if err != nil {
		return fmt.Errorf("what was synced to %s:\n%w", volume, err)
	}
	return nil
}
