package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
)

const (
	// patience bounds each wait and each command. It is no claim about speed:
	// it outlasts GlusterFS's ping timeout on a busy machine.
	patience      = 2 * time.Minute
	auditPatience = time.Minute
	firstPause    = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
)

// Eventually waits until check returns nil. If that does not happen, it fails
// the scenario with check's last error, which should say what it saw.
func Eventually(t T, what string, check func(ctx context.Context) error) {
	t.Helper()
	require.NoError(t, poll(t.Context(), patience, check), "waiting until %s", what)
}

// hopeless marks an error that no waiting will mend.
type hopeless struct{ error }

func poll(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		err := check(ctx)
		if err == nil || errors.As(err, new(hopeless)) {
			return err
		}
		// A check that the deadline cut short saw nothing.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last seen: %w", context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

// awaitAll waits until check passes on every live peer at once, with answers
// that are not stale.
func (p *Pool) awaitAll(what string, check func(context.Context, *Peer) error) {
	p.t.Helper()
	require.NotEmpty(p.t, p.Live(), "no daemon runs that could tell whether %s", what)
	Eventually(p.t, what, func(ctx context.Context) error {
		for _, peer := range p.Live() {
			if err := peer.ask(ctx, func(ctx context.Context) error { return check(ctx, peer) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// ask runs calls to the peer's daemon, and fails if it has died or has no quorum.
func (p *Peer) ask(ctx context.Context, calls func(context.Context) error) error {
	if _, running := p.Host.DaemonPID(); !running {
		return hopeless{fmt.Errorf("the daemon of %s has exited by itself", p.Name())}
	}
	var stale error
	err := calls(client.OnStale(ctx, func() { stale = errors.New("its answer is stale") }))
	if err := errors.Join(err, stale); err != nil {
		return fmt.Errorf("%s: %w", p.Name(), err)
	}
	return nil
}

// AwaitLiveness waits until every live peer has quorum and knows which peers
// are live.
func (p *Pool) AwaitLiveness() {
	p.t.Helper()
	p.awaitAll("the peers know which of them are live", func(ctx context.Context, via *Peer) error {
		listed, err := via.API.Peers(ctx, client.Filter{})
		for _, l := range listed {
			if peer := p.byID(l.ID); peer == nil || peer.live() != l.Online {
				return fmt.Errorf("%s is listed with online=%t", l.Name, l.Online)
			}
		}
		return err
	})
}

// AwaitVoters waits until every live peer reports count voters, all ready.
func (p *Pool) AwaitVoters(count int) {
	p.t.Helper()
	p.awaitAll(fmt.Sprintf("the store has %d ready voters", count), func(ctx context.Context, via *Peer) error {
		status, err := via.API.ClusterStatus(ctx)
		unready := func(m api.Member) bool { return m.Status != api.MemberReady || m.Role == api.RoleLearner }
		if err == nil && (status.Voters != count || len(status.Members) != count || slices.ContainsFunc(status.Members, unready)) {
			return fmt.Errorf("%d voters, and the members are %+v", status.Voters, status.Members)
		}
		return err
	})
}

// AwaitHealth waits until every live peer reports a volume's health as want.
func (p *Pool) AwaitHealth(name string, want api.HealthStatus) api.Volume {
	p.t.Helper()
	var volume api.Volume
	p.awaitAll(fmt.Sprintf("volume %s is %s", name, want), func(ctx context.Context, via *Peer) (err error) {
		if volume, err = via.API.Volume(ctx, name); err == nil && volume.Health.Status != want {
			return fmt.Errorf("its health is %+v", volume.Health)
		}
		return err
	})
	return volume
}

// AwaitBrick waits until the peer reports its brick of a volume as ok wants it.
func (p *Peer) AwaitBrick(volume, what string, ok func(api.BrickStatus) bool) api.BrickStatus {
	p.t.Helper()
	var brick api.BrickStatus
	Eventually(p.t, fmt.Sprintf("the brick of %s on %s %s", volume, p.Name(), what), func(ctx context.Context) error {
		return p.ask(ctx, func(ctx context.Context) (err error) {
			if brick, err = p.brickStatus(ctx, volume); err == nil && !ok(brick) {
				return fmt.Errorf("its status is %+v", brick)
			}
			return err
		})
	})
	return brick
}

// AwaitBrickOnline waits until the peer's brick of a volume serves.
func (p *Peer) AwaitBrickOnline(volume string) api.BrickStatus {
	p.t.Helper()
	return p.AwaitBrick(volume, "is online", func(b api.BrickStatus) bool { return b.Online })
}
