// Package shd keeps this peer's one self-heal daemon, glustershd, running with the graphs
// of the right volumes, and has it heal them.
package shd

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

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// opTimeout is how long the self-heal daemon may take over one request before
// it counts as hung.
const opTimeout = 20 * time.Second

// freshFor is how long a Sync may be held up and still start a daemon with its volumes.
// A graph from before a replacement would make the new brick stale.
const freshFor = 5 * time.Second

// Launcher starts and finds the daemon's process. A process.Runner is one.
type Launcher interface {
	PeerID() uuid.UUID
	SelfHealFiles() process.Files
	StartSelfHeal(volfilePath string) (*process.Process, error)
	AdoptSelfHeal() (*process.Process, error)
}

// Keeper keeps the peer's one self-heal daemon. It is safe for concurrent use.
//
// The daemon is given its volfiles over its own socket and fetches none, so an
// rpc.Backend never hears from it, and it heals on while the pool has no quorum.
type Keeper struct {
	// HealsDirectories, unless nil, reports whether a dispersed directory of a
	// volume may be in the middle of a heal. Set it before the first Sync.
	HealsDirectories func(ctx context.Context, volume uuid.UUID) bool

	launcher Launcher
	files    process.Files
	control  rpc.Control

	// busy is held across each method that sends requests.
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
	daemon *process.Process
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

// Adopt returns a Keeper, with the peer's self-heal daemon if one runs. Call it once.
func Adopt(launcher Launcher) (*Keeper, error) {
	daemon, err := launcher.AdoptSelfHeal()
	if err != nil {
		return nil, err
	}
	files := launcher.SelfHealFiles()
	k := &Keeper{
		launcher: launcher, files: files, control: rpc.Control{Socket: files.Socket},
		attached: map[graphID]bool{}, wanted: map[graphID]healGraph{}, daemon: daemon,
	}
	if daemon != nil {
		for _, id := range graphsOf(daemon) {
			k.attached[id] = true
		}
	}
	return k, nil
}

const lockSuffix = ".graph"

// graphsOf lists a daemon's graphs by the file that it holds open for each.
// That works even if the files have been removed.
func graphsOf(daemon *process.Process) []graphID {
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
func (k *Keeper) Sync(ctx context.Context, volumes []volfile.Layout) error {
	return k.replace(ctx, func(string) bool { return true }, volumes)
}

// Amend is Sync for the volumes with the given names alone, and makes no graph
// for any other. A name with no layout among volumes is dropped. A Sync must
// have come before, or an adopted daemon would lose its other volumes.
func (k *Keeper) Amend(ctx context.Context, names map[string]bool, volumes []volfile.Layout) error {
	return k.replace(ctx, func(name string) bool { return names[name] }, volumes)
}

// replace puts volumes in the place of those whose names are outdated.
func (k *Keeper) replace(ctx context.Context, outdated func(name string) bool, volumes []volfile.Layout) error {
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
	k.busy.Lock()
	defer k.busy.Unlock()
	maps.DeleteFunc(k.wanted, func(_ graphID, g healGraph) bool { return outdated(g.volume.Name) })
	maps.Copy(k.wanted, wanted)
	if len(k.wanted) == 0 {
		return errors.Join(append(errs, k.stop(ctx))...)
	}
	if k.dropWouldHarm(ctx) {
		if err := k.stop(ctx); err != nil {
			return errors.Join(append(errs, err)...)
		}
	}
	err := k.apply(ctx, given)
	var hung bool
	k.drops, hung = k.drops.seen(cleanupThreads(k.daemon), time.Now())
	if (hung || errors.Is(err, errNoReply)) && ctx.Err() == nil {
		// All that a daemon knows is on the bricks, so replacing one is safe.
		err = k.stop(ctx)
		if err == nil {
			err = k.apply(ctx, given)
		}
	}
	return errors.Join(append(errs, err)...)
}

// dropWouldHarm reports whether the daemon is better replaced. A graph that is
// dropped breaks off the heal of a dispersed directory, and then clears its marks
// as if that were complete. A daemon that ends leaves them.
func (k *Keeper) dropWouldHarm(ctx context.Context) bool {
	for id := range k.attached {
		_, kept := k.wanted[id]
		if volume, ok := id.volume(); ok && !kept && k.HealsDirectories != nil && k.HealsDirectories(ctx, volume) {
			return true
		}
	}
	return false
}

var errNoReply = errors.New("the self-heal daemon does not answer")

// ensureDaemon starts a daemon if one is needed, unless the volumes were given too long ago.
func (k *Keeper) ensureDaemon(ctx context.Context, given time.Time) error {
	// A daemon with no graph may not have been primed, and has no work to lose.
	if k.daemon != nil && k.daemon.Err() == nil && len(k.attached) > 0 {
		return nil
	}
	if time.Since(given) > freshFor {
		return errors.Join(errors.New("the self-heal daemon hung, and the next one needs the volumes as they are now"), k.stop(ctx))
	}
	if err := k.start(ctx); err != nil {
		return fmt.Errorf("start the self-heal daemon: %w", err)
	}
	return nil
}

// apply gives the daemon the wanted graphs, and takes the others from it.
func (k *Keeper) apply(ctx context.Context, given time.Time) error {
	if err := k.ensureDaemon(ctx, given); err != nil {
		return err
	}
	// Drop first: a new graph may have the translator names of an old one.
	for id := range k.attached {
		if _, ok := k.wanted[id]; ok {
			continue
		}
		if err := k.detach(ctx, id); err != nil {
			return fmt.Errorf("drop the self-heal graph %s: %w", id, err)
		}
	}
	var errs []error
	for id, g := range k.wanted {
		if k.attached[id] {
			continue
		}
		if err := k.attach(ctx, id, g.text); err != nil {
			errs = append(errs, fmt.Errorf("heal volume %s: %w (see %s)", g.volume.Name, err, k.files.Log))
			if errors.Is(err, errNoReply) {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func (k *Keeper) lockFile(id graphID) string {
	return filepath.Join(filepath.Dir(k.files.PID), string(id)+lockSuffix)
}

func (k *Keeper) attach(ctx context.Context, id graphID, text string) error {
	err := brickOp(ctx, func(ctx context.Context) error {
		return k.control.AttachVolume(ctx, string(id), text, k.lockFile(id))
	})
	k.attached[id] = err == nil
	return err
}

func (k *Keeper) detach(ctx context.Context, id graphID) error {
	k.attached[id] = false
	err := brickOp(ctx, func(ctx context.Context) error { return k.control.DetachVolume(ctx, string(id)) })
	if err == nil {
		k.forget(id)
	}
	return err
}

func (k *Keeper) forget(id graphID) {
	delete(k.attached, id)
	_ = os.Remove(k.lockFile(id)) // one that is left over means nothing
}

// brickOp bounds a request, and marks any failure but a refusal as errNoReply.
func brickOp(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	err := send(ctx)
	if err != nil && !errors.Is(err, rpc.ErrRefused) {
		return fmt.Errorf("%w: %w", errNoReply, err)
	}
	return err
}

func (k *Keeper) start(ctx context.Context) error {
	if err := k.stop(ctx); err != nil {
		return err
	}
	base := filepath.Join(filepath.Dir(k.files.PID), "base.vol")
	if err := renameio.WriteFile(base, []byte(volfile.Idle), 0o600); err != nil {
		return err
	}
	daemon, err := k.launcher.StartSelfHeal(base)
	if err != nil {
		return err
	}
	k.setDaemon(daemon)
	if err := k.prime(ctx, daemon); err != nil {
		return errors.Join(err, k.stop(ctx))
	}
	return nil
}

// prime waits until a new daemon answers requests, and has it take on and drop an
// idle graph. Only a drop makes it note where its list of translators ends.
// Without that it would heal later graphs, but not find them for Heal.
func (k *Keeper) prime(ctx context.Context, daemon *process.Process) error {
	const primer = graphID("primer")
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for {
		err := k.attach(ctx, primer, volfile.Idle)
		if err == nil {
			return k.detach(ctx, primer)
		}
		select {
		case <-ticker.C:
		case <-daemon.Done():
			return daemon.Err()
		case <-ctx.Done():
			return err
		}
	}
}

func (k *Keeper) stop(ctx context.Context) error {
	if k.daemon == nil {
		return nil
	}
	if err := k.daemon.Stop(ctx); err != nil {
		return fmt.Errorf("stop the self-heal daemon: %w", err)
	}
	k.setDaemon(nil)
	k.drops = nil
	for id := range k.attached {
		k.forget(id)
	}
	return k.files.Clear()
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
func (k *Keeper) Heal(ctx context.Context, volume uuid.UUID, full bool) error {
	k.busy.Lock()
	defer k.busy.Unlock()
	for id, g := range k.wanted {
		if g.volume.ID != volume || !k.attached[id] {
			continue
		}
		// The daemon refuses a subvolume that has no brick on this peer.
		var subvols []string
		for _, subvol := range g.volume.Subvols {
			if slices.ContainsFunc(subvol.Slots, func(slot state.Slot) bool { return slot.PeerID == k.launcher.PeerID() }) {
				subvols = append(subvols, subvol.Name)
			}
		}
		began := time.Now()
		err := brickOp(ctx, func(ctx context.Context) error { return k.control.Heal(ctx, g.volume.Name, subvols, full) })
		if errors.Is(err, errNoReply) && time.Since(began) >= opTimeout && k.daemon != nil {
			return errors.Join(err, k.daemon.Stop(ctx))
		}
		return err
	}
	return fmt.Errorf("the self-heal daemon does not have volume %s", volume)
}

// Daemon returns the present process, or nil. It is for looking only.
func (k *Keeper) Daemon() *process.Process {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.daemon
}

func (k *Keeper) setDaemon(p *process.Process) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.daemon = p
}

// Done is closed when the present process ends, and nil if there is none. Ask
// for it anew after each Sync.
func (k *Keeper) Done() <-chan struct{} {
	if daemon := k.Daemon(); daemon != nil {
		return daemon.Done()
	}
	return nil
}

// Release leaves the daemon running and ends the use of k.
func (k *Keeper) Release() {
	if daemon := k.Daemon(); daemon != nil {
		daemon.Release()
	}
}
