package simulated

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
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
	// daemon is nil while the peer is off.
	daemon *exec.Cmd
}

// memoryLimit is the GOMEMLIMIT, in KiB, of a daemon that is no voter. It is
// over twice the daemon's live heap, and makes it give back at once what it took
// to load the records.
func memoryLimit() int { return 64<<10 + 6**volumeCount }

// start runs the daemon, with a host name and mounts of its own, until stop or the end of ctx.
func (p *peer) start(ctx context.Context) error {
	log, err := os.Create(p.stateDir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv("BRICKLAYER_BIN"), "glusterd2-simulated"),
		"--config", os.DevNull, "--localstatedir", p.stateDir, "--rundir", p.runDir, "--logdir", filepath.Join(p.runDir, "log"),
		"--clientaddress", p.host, "--peeraddress", p.host, "--lease-ttl", lease.String())
	cmd.Stdout, cmd.Stderr = log, log
	if !p.voter {
		// Each has a small share of one core, and would waste it looking for a second.
		cmd.Env = append(os.Environ(), "GOMAXPROCS=1", fmt.Sprintf("GOMEMLIMIT=%dKiB", memoryLimit()))
	}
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
	p.daemon = cmd
	return nil
}

// stop kills the daemons all at once, so that none reacts to another's end.
func stop(peers []*peer) {
	running := slices.DeleteFunc(slices.Clone(peers), func(p *peer) bool { return p.daemon == nil })
	for _, p := range running {
		_ = p.daemon.Process.Kill() // The end of its context may have done so.
	}
	for _, p := range running {
		_ = p.daemon.Wait()
		p.daemon = nil
	}
}

// awaitOnline waits until the peer shows the present daemon of each of the others.
func (p *peer) awaitOnline(ctx context.Context, others []*peer) error {
	return until(ctx, func() error {
		shown, err := p.api.Peers(ctx, client.Filter{})
		if err != nil {
			return err
		}
		for _, other := range others {
			if !slices.ContainsFunc(shown, func(s api.Peer) bool { return s.Online && s.PID == other.daemon.Process.Pid }) {
				return fmt.Errorf("%s is not shown as online", other.name)
			}
		}
		return nil
	})
}

// awaitBricks waits until the peer has put the bricks of its records in place.
func (p *peer) awaitBricks(ctx context.Context, records *store.Snapshot) error {
	known := records.Peers()
	own := known[slices.IndexFunc(known, func(record state.Peer) bool { return record.Name == p.name })]
	for _, brick := range records.BricksOf(own.ID) {
		if err := until(ctx, func() error {
			_, err := os.Stat(brick.Path)
			return err
		}); err != nil {
			return err
		}
	}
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
