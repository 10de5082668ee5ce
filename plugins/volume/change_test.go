package volume

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// withVolume returns a pool of three that has the volume v, and a's daemon.
func withVolume(t *testing.T) (*pool, daemon) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	d := p.daemon(0)
	d.POST("", replica3()).is(http.StatusCreated)
	return p, d
}

func TestAVolumeLivesItsLifeWithAPeerOff(t *testing.T) {
	p, d := withVolume(t)
	p.set(off, 2)
	require.Equal(t, "volume already stopped", d.POST("/v/stop", nil).failure(http.StatusBadRequest))
	require.Equal(t, "volume not started", d.GET("/v/status").failure(http.StatusBadRequest))

	require.Equal(t, api.VolumeStarted, d.POST("/v/start", nil).volume(http.StatusOK).State)
	require.Equal(t, "volume already started", d.POST("/v/start", nil).failure(http.StatusBadRequest))
	d.POST("/v/start", api.VolumeStartRequest{ForceStartBricks: true}).is(http.StatusOK)
	require.Contains(t, d.DELETE("/v").failure(http.StatusBadRequest), "stop it")

	status := decode[api.VolumeStatus](d.GET("/v/status"), http.StatusOK)
	require.True(t, status.Online)
	require.Equal(t, gib, status.Size.Capacity)
	require.Equal(t, api.HealthDegraded, status.Info.Health.Status)
	bricks := decode[[]api.BrickStatus](d.GET("/v/bricks"), http.StatusOK)
	require.True(t, bricks[0].Online)
	require.Equal(t, api.BrickStatus{Info: status.Info.Subvols[0].Bricks[2]}, bricks[2])

	require.Equal(t, api.VolumeStopped, d.POST("/v/stop", nil).volume(http.StatusOK).State)
	p.set(failing, 1)
	d.DELETE("/v").is(http.StatusNoContent)
	p.requireClaims(0, 0, 0)
	for n, want := range []uint64{0, gib, gib} {
		require.Equal(t, want, p.snapshot().Devices()[n].PendingRelease)
	}
	for _, r := range []response{
		d.GET("/v"), d.GET("/v/status"), d.GET("/v/bricks"), d.DELETE("/v"), d.POST("/v/start", nil), d.POST("/v/stop", nil),
		d.POST("/v/edit", nil),
	} {
		require.Equal(t, "volume not found", r.failure(http.StatusNotFound))
	}
}

func TestAStartThatIsKnownToFailChangesNothing(t *testing.T) {
	p, d := withVolume(t)
	p.set(off, 1, 2)
	require.Contains(t, d.POST("/v/start", nil).failure(http.StatusServiceUnavailable), "b is offline; c is offline")
	require.Equal(t, api.VolumeCreated, d.GET("/v").volume(http.StatusOK).State)
}

func TestAStartThatFailsIsNotUndone(t *testing.T) {
	p, d := withVolume(t)
	p.set(failing, 1)
	p.set(justOff, 2)
	require.Contains(t, d.POST("/v/start", nil).failure(http.StatusServiceUnavailable), "on b, disk on fire; c is offline")
	v := d.GET("/v").volume(http.StatusOK)
	require.Equal(t, api.VolumeStarted, v.State)
	require.Equal(t, api.HealthUnavailable, v.Health.Status)
	d.POST("/v/stop", nil).is(http.StatusOK)
}

func TestAStartThatAStopOvertakesDoesNotBlameTheBricks(t *testing.T) {
	p, rival := withVolume(t)
	d := p.daemonWith(1, &interrupted{pool: p, step: func() { assert.Equal(t, http.StatusOK, rival.POST("/v/stop", nil).Code) }})
	require.Equal(t, api.VolumeStopped, d.POST("/v/start", nil).volume(http.StatusOK).State)
}

func TestAStartThatADeleteOvertakesIsStillAcknowledged(t *testing.T) {
	p, rival := withVolume(t)
	d := p.daemonWith(1, &interrupted{pool: p, step: func() {
		assert.Equal(t, http.StatusOK, rival.POST("/v/stop", nil).Code)
		assert.Equal(t, http.StatusNoContent, rival.DELETE("/v").Code)
	}})
	d.POST("/v/start", nil).is(http.StatusOK)
}

func TestMetadataIsEditedAndFiltersTheList(t *testing.T) {
	_, d := withVolume(t)
	d.POST("", request{Name: "other", Size: gib}).is(http.StatusCreated)
	d.POST("/v/edit", api.VolumeEditRequest{Metadata: map[string]string{"k": "x", "l": "x"}}).is(http.StatusOK)
	for query, want := range map[string]int{"": 2, "?key=k": 1, "?value=x": 1, "?key=k&value=y": 0, "?value=auto": 2} {
		require.Len(t, decode[[]api.Volume](d.GET(query), http.StatusOK), want, query)
	}
	for _, remove := range []bool{false, true} {
		d.POST("/v/edit", api.VolumeEditRequest{
			Metadata: map[string]string{api.MetadataProvisionType: ""}, DeleteMetadata: remove,
		}).is(http.StatusBadRequest)
	}
	d.POST("/v/edit", api.VolumeEditRequest{Metadata: map[string]string{"k": ""}, DeleteMetadata: true}).is(http.StatusOK)
	require.Equal(t, map[string]string{"l": "x", api.MetadataProvisionType: "auto"}, d.GET("/v").volume(http.StatusOK).Metadata)
}

func TestAReadAnswersBesideAHungPeerAndWritesNothing(t *testing.T) {
	p, _ := withVolume(t)
	p.set(hanging, 2)
	peers, before := &timed{pool: p}, p.snapshot().Revision
	require.Equal(t, api.HealthDegraded, p.daemonWith(1, peers).GET("/v").volume(http.StatusOK).Health.Status)
	require.Len(t, peers.waits, 1)
	require.LessOrEqual(t, peers.waits[0], time.Second, "the other half of a read's time is for the store")
	require.Equal(t, before, p.snapshot().Revision)
}

// timed notes how long each question may wait for the one peer that hangs.
type timed struct {
	*pool
	waits []time.Duration
}

func (p *timed) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	if deadline, bounded := ctx.Deadline(); bounded && p.fault(peer) == hanging {
		p.waits = append(p.waits, time.Until(deadline))
	}
	return p.pool.Ask(ctx, peer, q)
}

func TestAReadWithoutQuorumIsMarkedStale(t *testing.T) {
	p, d := withVolume(t)
	require.Empty(t, d.GET("/v").Header().Get(api.HeaderStale))
	p.etcd.Stop()
	require.Equal(t, "true", d.GET("/v").is(http.StatusOK).Header().Get(api.HeaderStale))
	require.Equal(t, "true", d.GET("/none").is(http.StatusNotFound).Header().Get(api.HeaderStale))
}

func TestAnExpansionThatADeleteOvertakesShowsItsWholeEffect(t *testing.T) {
	p := newPool(t, 10*gib, 10*gib, 10*gib)
	rival := p.daemon(0)
	rival.POST("", api.VolumeCreateRequest{Name: "v", Size: gib, Replica: 3}).is(http.StatusCreated)
	d := p.daemonWith(1, &overtaken{pool: p, step: func() { assert.Equal(t, http.StatusNoContent, rival.DELETE("/v").Code) }})
	v := d.POST("/v/expand", api.VolumeExpandRequest{Distribute: 2}).volume(http.StatusOK)
	require.Len(t, v.Subvols, 2)
	require.Equal(t, 2*gib, v.Capacity)
}

// overtaken runs a step before the first question about bricks that asks for no work.
type overtaken struct {
	*pool
	once sync.Once
	step func()
}

func (o *overtaken) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	if !q.Converge && !q.DevicesOnly {
		o.once.Do(o.step)
	}
	return o.pool.Ask(ctx, peer, q)
}
