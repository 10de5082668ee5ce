package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// orderTimeout is how long the self-heal daemon may take over one order before
// it counts as hung.
const orderTimeout = 20 * time.Second

// SelfHeal keeps the peer's one self-heal daemon. It is safe for concurrent use.
//
// The daemon is given its volfiles over its own socket and fetches none, so an
// rpc.Backend never hears from it, and it heals on while the pool has no quorum.
type SelfHeal struct {
	runner  *Runner
	files   files
	control rpc.Control

	// busy is held across each method that gives orders.
	busy sync.Mutex
	// attached holds the volumes that the daemon may have. The value is zero
	// where it is unknown what graph it has, if any.
	attached map[uuid.UUID]healGraph

	// mu guards daemon for those who do not hold busy.
	mu     sync.Mutex
	daemon *Process
}

type healGraph struct {
	volume  string
	subvols []string
	text    string
}

// SelfHeal adopts the peer's self-heal daemon if one runs. Call it once.
func (r *Runner) SelfHeal() (*SelfHeal, error) {
	dir := filepath.Join(r.config.RunDir, selfHealDir)
	s := &SelfHeal{runner: r, attached: map[uuid.UUID]healGraph{}, files: files{
		pid:    filepath.Join(dir, "glustershd.pid"),
		socket: filepath.Join(dir, "glustershd.socket"),
		log:    filepath.Join(r.config.LogDir, "glustershd.log"),
	}}
	s.control = rpc.Control{Socket: s.files.socket}
	err := r.scan(
		func(arguments) (files, bool) { return s.files, s.daemon == nil },
		func(p *Process, _ arguments) { s.daemon = p })
	if err != nil {
		s.Release()
		return nil, err
	}
	if s.daemon != nil {
		for _, id := range volumesOf(s.daemon) {
			s.attached[id] = healGraph{}
		}
	}
	return s, nil
}

const volumeLockSuffix = ".volume"

// volumesOf lists a daemon's volumes by the file that it holds open for each.
// That works even if the files have been removed.
func volumesOf(daemon *Process) []uuid.UUID {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", daemon.PID())) // the pattern is valid
	var volumes []uuid.UUID
	for _, link := range links {
		target, _ := os.Readlink(link) // a descriptor may close at any time
		name, _, isLock := strings.Cut(filepath.Base(target), volumeLockSuffix)
		if id, err := uuid.Parse(name); isLock && err == nil {
			volumes = append(volumes, id)
		}
	}
	return volumes
}

// Sync makes the daemon heal exactly these volumes: pass every started volume
// that has a brick on this peer. Those without redundancy are left out. It
// starts the daemon if it is needed and not running, stops it when it is not
// needed, and otherwise changes only the volumes that differ, so a call that
// finds nothing to do is cheap. One volume's failure does not hold up the rest.
//
// Call Sync again, with back-off, after an error and when Done is closed.
// Start a volume's bricks first: the daemon retries a brick only every 3 s.
func (s *SelfHeal) Sync(ctx context.Context, volumes []volfile.Layout) error {
	var errs []error
	wanted := map[uuid.UUID]healGraph{}
	for _, l := range volumes {
		if !slices.ContainsFunc(l.Volume.Subvols, state.Subvol.Redundant) {
			continue
		}
		g, err := healGraphOf(l)
		if err != nil {
			errs = append(errs, fmt.Errorf("heal volume %s: %w", l.Volume.Name, err))
			continue
		}
		wanted[l.Volume.ID] = g
	}

	s.busy.Lock()
	defer s.busy.Unlock()
	if len(wanted) == 0 {
		return errors.Join(append(errs, s.stop(ctx))...)
	}
	err := s.apply(ctx, wanted)
	if errors.Is(err, errDeaf) && ctx.Err() == nil {
		// All that a daemon knows is on the bricks, so replacing one is safe.
		if err = s.stop(ctx); err == nil {
			err = s.apply(ctx, wanted)
		}
	}
	return errors.Join(append(errs, err)...)
}

func healGraphOf(l volfile.Layout) (healGraph, error) {
	text, err := volfile.SelfHeal(l)
	g := healGraph{volume: l.Volume.Name, text: text}
	for _, subvol := range l.Volume.Subvols {
		g.subvols = append(g.subvols, subvol.Name)
	}
	return g, err
}

var errDeaf = errors.New("the self-heal daemon does not answer")

func (s *SelfHeal) apply(ctx context.Context, wanted map[uuid.UUID]healGraph) error {
	if s.daemon == nil || s.daemon.Err() != nil {
		if err := s.start(ctx); err != nil {
			return fmt.Errorf("start the self-heal daemon: %w", err)
		}
	}
	// Drop first: a new volume may have the name, and so the translator
	// names, of one that is gone.
	for id := range s.attached {
		if _, ok := wanted[id]; ok {
			continue
		}
		if err := s.detach(ctx, id); err != nil {
			return fmt.Errorf("stop healing volume %s: %w", id, err)
		}
	}
	var errs []error
	for id, g := range wanted {
		if s.attached[id].text == g.text {
			continue
		}
		if err := s.attach(ctx, id, g); err != nil {
			errs = append(errs, fmt.Errorf("heal volume %s: %w", g.volume, err))
			if errors.Is(err, errDeaf) {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func graphName(volume uuid.UUID) string { return "shd/" + volume.String() }

func (s *SelfHeal) lockFile(volume uuid.UUID) string {
	return filepath.Join(filepath.Dir(s.files.pid), volume.String()+volumeLockSuffix)
}

func (s *SelfHeal) attach(ctx context.Context, id uuid.UUID, g healGraph) error {
	s.attached[id] = healGraph{}
	err := order(ctx, func(ctx context.Context) error {
		return s.control.AttachVolume(ctx, graphName(id), g.text, s.lockFile(id))
	})
	if err == nil {
		s.attached[id] = g
	}
	return err
}

func (s *SelfHeal) detach(ctx context.Context, id uuid.UUID) error {
	err := order(ctx, func(ctx context.Context) error { return s.control.DetachVolume(ctx, graphName(id)) })
	if err == nil {
		s.forget(id)
	}
	return err
}

func (s *SelfHeal) forget(id uuid.UUID) {
	delete(s.attached, id)
	_ = os.Remove(s.lockFile(id)) // one that is left over means nothing
}

// order bounds an order, and marks any failure but a refusal as errDeaf.
func order(ctx context.Context, give func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	err := give(ctx)
	if err != nil && !errors.Is(err, rpc.ErrRefused) {
		return fmt.Errorf("%w: %w", errDeaf, err)
	}
	return err
}

func (s *SelfHeal) start(ctx context.Context) error {
	if err := s.stop(ctx); err != nil {
		return err
	}
	base := filepath.Join(filepath.Dir(s.files.pid), "base.vol")
	if err := renameio.WriteFile(base, []byte(volfile.SelfHealBase), 0o600); err != nil {
		return err
	}
	daemon, err := s.runner.start(clientProgram, s.files,
		"--volfile", base,
		"--process-name", "glustershd",
		"--client-pid=-6",
		"--xlator-option", "*.node-uuid="+s.runner.config.PeerID.String(),
	)
	if err != nil {
		return err
	}
	s.setDaemon(daemon)
	return order(ctx, func(ctx context.Context) error { return s.awaitSocket(ctx, daemon) })
}

// awaitSocket waits until a new daemon takes orders.
func (s *SelfHeal) awaitSocket(ctx context.Context, daemon *Process) error {
	retry := time.NewTicker(5 * time.Millisecond)
	defer retry.Stop()
	for {
		// Dropping a graph that is not there does nothing.
		err := s.control.DetachVolume(ctx, graphName(uuid.Nil))
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
		select {
		case <-retry.C:
		case <-daemon.Done():
			return daemon.Err()
		case <-ctx.Done():
			return err
		}
	}
}

func (s *SelfHeal) stop(ctx context.Context) error {
	if s.daemon == nil {
		return nil
	}
	if err := s.daemon.Stop(ctx); err != nil {
		return fmt.Errorf("stop the self-heal daemon: %w", err)
	}
	s.setDaemon(nil)
	for id := range s.attached {
		s.forget(id)
	}
	return s.files.clear()
}

// Heal starts a heal of a volume that Sync was given, and does not wait for it.
// It covers what this peer's bricks list as pending or, if full, every file.
// It is refused while the daemon reaches too few of the bricks.
//
// The daemon heals unasked whenever a brick connects, and every ten minutes.
func (s *SelfHeal) Heal(ctx context.Context, volume uuid.UUID, full bool) error {
	s.busy.Lock()
	defer s.busy.Unlock()
	g := s.attached[volume]
	if g.text == "" {
		return fmt.Errorf("the self-heal daemon does not have volume %s", volume)
	}
	return order(ctx, func(ctx context.Context) error { return s.control.Heal(ctx, g.volume, g.subvols, full) })
}

// Daemon returns the present process, or nil. It is for looking only.
func (s *SelfHeal) Daemon() *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.daemon
}

func (s *SelfHeal) setDaemon(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.daemon = p
}

// Done is closed when the present process ends, and nil if there is none. Ask
// for it anew after each Sync.
func (s *SelfHeal) Done() <-chan struct{} {
	if daemon := s.Daemon(); daemon != nil {
		return daemon.Done()
	}
	return nil
}

// Release leaves the daemon running and ends the use of s.
func (s *SelfHeal) Release() {
	if daemon := s.Daemon(); daemon != nil {
		daemon.Release()
	}
}
