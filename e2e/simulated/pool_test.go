package simulated

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// lease spaces the probes too. At the default, those of a hundred daemons would
// by themselves fill two cores.
const lease = 2 * time.Minute

// peer is a daemon on a loopback address of its own.
type peer struct {
	name, host       string
	stateDir, runDir string
	api              *client.Client
	voter            bool
}

// startPool returns the peers of a new pool, each with a device.
func startPool(ctx context.Context, b *testing.B, count int) []peer {
	dir, secret := b.TempDir(), []byte(rand.Text())
	peers := make([]peer, count)
	for i := range peers {
		p := peer{name: fmt.Sprint("peer", i), host: fmt.Sprintf("127.1.%d.%d", i/250, i%250+1), voter: i < 3}
		p.stateDir, p.runDir = filepath.Join(dir, p.name), filepath.Join("/run", p.name)
		var err error
		p.api, err = client.New([]string{p.host}, client.WithSecret(secret), client.WithTimeout(0))
		require.NoError(b, err)
		require.NoError(b, os.Mkdir(p.stateDir, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(p.stateDir, "auth"), secret, 0o600))
		peers[i] = p
	}

	join := func(p peer) error {
		if err := p.start(ctx, b); err != nil {
			return fmt.Errorf("start %s: %w", p.name, err)
		}
		var joined api.Peer
		err := until(ctx, func() error {
			known, err := p.api.Peers(ctx, client.Filter{})
			if err == nil && len(known) == 0 {
				return fmt.Errorf("%s has yet to open its store", p.name)
			} else if err == nil {
				joined = known[0]
			}
			return err
		})
		if err == nil && p != peers[0] {
			joined, err = peers[0].api.AddPeer(ctx, api.PeerAddRequest{Addresses: []string{p.host}})
		}
		if err == nil {
			_, err = peers[0].api.AddDevice(ctx, joined.ID, api.DeviceAddRequest{Device: "/stand-in", Provisioner: api.ProvisionerLoop, Size: 1 << 50})
		}
		return err
	}
	// The voters come one by one.
	var rest errgroup.Group
	rest.SetLimit(3)
	for _, p := range peers {
		if p.voter {
			require.NoError(b, join(p))
		} else {
			rest.Go(func() error { return join(p) })
		}
	}
	require.NoError(b, rest.Wait())
	return peers
}

// start runs the daemon, with a host name and mounts of its own, until the benchmark ends.
func (p peer) start(ctx context.Context, b *testing.B) error {
	log, err := os.Create(p.stateDir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv("BRICKLAYER_BIN"), "glusterd2-simulated"),
		"--config", os.DevNull, "--localstatedir", p.stateDir, "--rundir", p.runDir, "--logdir", filepath.Join(p.runDir, "log"),
		"--clientaddress", p.host, "--peeraddress", p.host, "--lease-ttl", lease.String())
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	started := make(chan error)
	go func() {
		// The thread stays locked, and so ends with its namespace.
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWUTS)
		if err == nil {
			err = unix.Sethostname([]byte(p.name))
		}
		if err == nil && p.voter {
			// With no machine of its own, it would miss its heartbeats in the crowd.
			err = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20)
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	if err := <-started; err != nil {
		return err
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill() // The end of ctx may have done so.
		_ = cmd.Wait()
	})
	return nil
}

// until repeats try until it succeeds or ctx ends.
func until(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || !wake.After(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
