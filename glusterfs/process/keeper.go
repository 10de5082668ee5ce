package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"github.com/prometheus/procfs"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
	"github.com/bricklayer-storage/bricklayer/state"
)

// opTimeout is how long the self-heal daemon may take over one request before
// it counts as hung.
const opTimeout = 20 * time.Second

// freshFor is how long a Sync may be held up and still start a daemon with its volumes.
// A graph from before a replacement would make the new brick stale.
const freshFor = 5 * time.Second

// SelfHeal keeps the peer's one self-heal daemon. It is safe for concurrent use.
//
// The daemon is given its volfiles over its own socket and fetches none, so an
// rpc.Backend never hears from it, and it heals on while the pool has no quorum.
type SelfHeal struct {
	// HealsDirectories, unless nil, reports whether a dispersed directory of a
	// volume may be in the middle of a heal. Set it before the first Sync.
	HealsDirectories func(ctx context.Context, volume uuid.UUID) bool

	runner  *Runner
	files   files
	control rpc.Control

	// busy is held across each method that gives requests.
	busy sync.Mutex
	// attached holds the graphs that the daemon may have. The value is false
	// where a request's outcome is unknown.
	attached map[graphID]bool
	// wanted is what the last Sync was given, as amended since.
	wanted map[graphID]healGraph
	// drops is as last seen, and empty while there is no daemon.
	drops drops

	// mu guards daemon for those who do not hold busy.
	mu     sync.Mutex
	daemon *Process
}

// graphID is VOLUME-ID.DIGEST. A changed volfile is thus another graph, and
// replaces the old one whole: GlusterFS cannot apply every change in place.
type graphID string

// volume reports false for the idle graph.
func (id graphID) volume() (uuid.UUID, bool) {
	text, _, _ := strings.Cut(string(id), ".")
	volume, err := uuid.Parse(text)
	return volume, err == nil
}

type healGraph struct {
	volume state.Volume
	text   string
}

// SelfHeal adopts the peer's self-heal daemon if one runs. Call it once.
func (r *Runner) SelfHeal() (*SelfHeal, error) {
	dir := filepath.Join(r.config.RunDir, selfHealDir)
	s := &SelfHeal{runner: r, attached: map[graphID]bool{}, wanted: map[graphID]healGraph{}, files: files{
		pid:    filepath.Join(dir, "glustershd.pid"),
		socket: filepath.Join(dir, "glustershd.socket"),
		log:    filepath.Join(r.config.LogDir, "glustershd.log"),
	}}
	s.control = rpc.Control{Socket: s.files.socket}
	err := r.scan(
		func(proc.Args) (files, bool) { return s.files, s.daemon == nil },
		func(p *Process, _ proc.Args) { s.daemon = p })
	if err != nil {
		s.Release()
		return nil, err
	}
	if s.daemon != nil {
		for _, id := range graphsOf(s.daemon) {
			s.attached[id] = true
		}
	}
	return s, nil
}

const lockSuffix = ".graph"

// graphsOf lists a daemon's graphs by the file that it holds open for each.
// That works even if the files have been removed.
func graphsOf(daemon *Process) []graphID {
	p, err := procfs.NewProc(daemon.PID())
	if err != nil {
		return nil
	}
	targets, _ := p.FileDescriptorTargets() // one that has ended has none
	var graphs []graphID
	for _, target := range targets {
		if id, _, isLock := strings.Cut(filepath.Base(target), lockSuffix); isLock {
			graphs = append(graphs, graphID(id))
		}
	}
	return graphs
}

// Sync makes the daemon heal exactly these volumes: pass every started volume
// that has a brick on this peer. Those without redundancy are left out. It
// starts the daemon if it is needed and not running, stops it when it is not
// needed, and otherwise changes only the volumes that differ, so a call that
// finds nothing to do is cheap. One volume's failure does not hold up the rest.
// A volume whose volfile has changed is dropped and taken on again.
//
// Call Sync again, with back-off, after an error and when Done is closed.
// Start a volume's bricks first: the daemon retries a brick only every 3 s.
func (s *SelfHeal) Sync(ctx context.Context, volumes []volfile.Layout) error {
	return s.replace(ctx, func(string) bool { return true }, volumes)
}

// Amend is Sync for the volumes with the given names alone, and makes no graph
// for any other. A name with no layout among volumes is dropped. A Sync must
// have come before, or an adopted daemon would lose its other volumes.
func (s *SelfHeal) Amend(ctx context.Context, names map[string]bool, volumes []volfile.Layout) error {
	return s.replace(ctx, func(name string) bool { return names[name] }, volumes)
}

// replace puts volumes in the place of those whose names are outdated.
func (s *SelfHeal) replace(ctx context.Context, outdated func(name string) bool, volumes []volfile.Layout) error {
	var errs []error
	wanted := map[graphID]healGraph{}
	for _, l := range volumes {
		if !slices.ContainsFunc(l.Volume.Subvols, state.Subvol.Redundant) {
			continue
		}
		text, err := volfile.SelfHeal(l)
		if err != nil {
			errs = append(errs, fmt.Errorf("heal volume %s: %w", l.Volume.Name, err))
			continue
		}
		digest := rpc.DigestOf(text)
		wanted[graphID(fmt.Sprintf("%s.%x", l.Volume.ID, digest[:12]))] = healGraph{volume: l.Volume, text: text}
	}

	given := time.Now()
	s.busy.Lock()
	defer s.busy.Unlock()
	maps.DeleteFunc(s.wanted, func(_ graphID, g healGraph) bool { return outdated(g.volume.Name) })
	maps.Copy(s.wanted, wanted)
	if len(s.wanted) == 0 {
		return errors.Join(append(errs, s.stop(ctx))...)
	}
	if s.dropWouldHarm(ctx) {
		if err := s.stop(ctx); err != nil {
			return errors.Join(append(errs, err)...)
		}
	}
	err := s.apply(ctx, given)
	var hung bool
	s.drops, hung = s.drops.seen(cleanupThreads(s.daemon), time.Now())
	if (hung || errors.Is(err, errNoReply)) && ctx.Err() == nil {
		// All that a daemon knows is on the bricks, so replacing one is safe.
		if err = s.stop(ctx); err == nil {
			err = s.apply(ctx, given)
		}
	}
	return errors.Join(append(errs, err)...)
}

// dropWouldHarm reports whether the daemon is better replaced. A graph that is
// dropped breaks off the heal of a dispersed directory, and then clears its marks
// as if that were complete. A daemon that ends leaves them.
func (s *SelfHeal) dropWouldHarm(ctx context.Context) bool {
	for id := range s.attached {
		_, kept := s.wanted[id]
		if volume, ok := id.volume(); ok && !kept && s.HealsDirectories != nil && s.HealsDirectories(ctx, volume) {
			return true
		}
	}
	return false
}

var errNoReply = errors.New("the self-heal daemon does not answer")

func (s *SelfHeal) apply(ctx context.Context, given time.Time) error {
	// A daemon with no graph may not have been primed, and has no work to lose.
	if s.daemon == nil || s.daemon.Err() != nil || len(s.attached) == 0 {
		if time.Since(given) > freshFor {
			return errors.Join(errors.New("the self-heal daemon hung, and the next one needs the volumes as they are now"), s.stop(ctx))
		}
		if err := s.start(ctx); err != nil {
			return fmt.Errorf("start the self-heal daemon: %w", err)
		}
	}
	// Drop first: a new graph may have the translator names of an old one.
	for id := range s.attached {
		if _, ok := s.wanted[id]; ok {
			continue
		}
		if err := s.detach(ctx, id); err != nil {
			return fmt.Errorf("drop the self-heal graph %s: %w", id, err)
		}
	}
	var errs []error
	for id, g := range s.wanted {
		if s.attached[id] {
			continue
		}
		if err := s.attach(ctx, id, g.text); err != nil {
			errs = append(errs, fmt.Errorf("heal volume %s: %w (see %s)", g.volume.Name, err, s.files.log))
			if errors.Is(err, errNoReply) {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func (s *SelfHeal) lockFile(id graphID) string {
	return filepath.Join(filepath.Dir(s.files.pid), string(id)+lockSuffix)
}

func (s *SelfHeal) attach(ctx context.Context, id graphID, text string) error {
	err := brickOp(ctx, func(ctx context.Context) error {
		return s.control.AttachVolume(ctx, string(id), text, s.lockFile(id))
	})
	s.attached[id] = err == nil
	return err
}

func (s *SelfHeal) detach(ctx context.Context, id graphID) error {
	s.attached[id] = false
	err := brickOp(ctx, func(ctx context.Context) error { return s.control.DetachVolume(ctx, string(id)) })
	if err == nil {
		s.forget(id)
	}
	return err
}

func (s *SelfHeal) forget(id graphID) {
	delete(s.attached, id)
	_ = os.Remove(s.lockFile(id)) // one that is left over means nothing
}

// brickOp bounds a request, and marks any failure but a refusal as errDeaf.
func brickOp(ctx context.Context, give func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	err := give(ctx)
	if err != nil && !errors.Is(err, rpc.ErrRefused) {
		return fmt.Errorf("%w: %w", errNoReply, err)
	}
	return err
}

func (s *SelfHeal) start(ctx context.Context) error {
	if err := s.stop(ctx); err != nil {
		return err
	}
	base := filepath.Join(filepath.Dir(s.files.pid), "base.vol")
	if err := renameio.WriteFile(base, []byte(volfile.Idle), 0o600); err != nil {
		return err
	}
	daemon, err := s.runner.start(install.ClientProgram, s.files,
		"--volfile", base,
		"--process-name", "glustershd",
		"--client-pid=-6",
		"--xlator-option", "*replicate*.node-uuid="+s.runner.config.PeerID.String(),
	)
	if err != nil {
		return err
	}
	s.setDaemon(daemon)
	if err := s.prime(ctx, daemon); err != nil {
		return errors.Join(err, s.stop(ctx))
	}
	return nil
}

// prime waits until a new daemon answers requests, and has it take on and drop an
// idle graph. Only a drop makes it note where its list of translators ends.
// Without that it would heal later graphs, but not find them for Heal.
func (s *SelfHeal) prime(ctx context.Context, daemon *Process) error {
	const primer = graphID("primer")
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	retry := time.NewTicker(5 * time.Millisecond)
	defer retry.Stop()
	for {
		err := s.attach(ctx, primer, volfile.Idle)
		if err == nil {
			return s.detach(ctx, primer)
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
	s.drops = nil
	for id := range s.attached {
		s.forget(id)
	}
	return s.files.clear()
}

// Heal starts a heal of a volume that Sync was given, and does not wait for it.
// It covers what this peer's bricks list as pending or, if full, every file.
// It is refused while the daemon reaches too few of the bricks.
//
// The daemon makes one pass unasked whenever a brick connects, and one every
// minute. A pass can miss a file whose directory it has only just made, so call
// Heal again for as long as a backlog remains.
//
// A daemon can deadlock as it loses a brick, and then heals nothing and keeps its
// locks. One that leaves the request unanswered is ended, which closes Done.
func (s *SelfHeal) Heal(ctx context.Context, volume uuid.UUID, full bool) error {
	s.busy.Lock()
	defer s.busy.Unlock()
	for id, g := range s.wanted {
		if g.volume.ID != volume || !s.attached[id] {
			continue
		}
		// The daemon refuses a subvolume that has no brick on this peer.
		var subvols []string
		for _, subvol := range g.volume.Subvols {
			if slices.ContainsFunc(subvol.Slots, func(slot state.Slot) bool { return slot.PeerID == s.runner.config.PeerID }) {
				subvols = append(subvols, subvol.Name)
			}
		}
		began := time.Now()
		err := brickOp(ctx, func(ctx context.Context) error { return s.control.Heal(ctx, g.volume.Name, subvols, full) })
		if errors.Is(err, errNoReply) && time.Since(began) >= opTimeout && s.daemon != nil {
			return errors.Join(err, s.daemon.Stop(ctx))
		}
		return err
	}
	return fmt.Errorf("the self-heal daemon does not have volume %s", volume)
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
