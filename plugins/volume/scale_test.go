package volume

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// listening notes the questions that reach the peers.
type listening struct {
	*pool
	mu    sync.Mutex
	asked []wire.Query
}

func (l *listening) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	l.mu.Lock()
	l.asked = append(l.asked, q)
	l.mu.Unlock()
	return l.pool.Ask(ctx, peer, q)
}

func TestAPageFollowsItsNameAndAsksOnlyAboutItsOwnVolumes(t *testing.T) {
	p := newPool(t, 20*gib)
	peers := &listening{pool: p}
	d := p.daemonWith(0, peers)
	ids := map[string]uuid.UUID{}
	create := func(name, tier string) {
		ids[name] = d.POST("", request{Name: name, Size: gib, Metadata: map[string]string{"tier": tier}}).volume(http.StatusCreated).ID
	}
	page := func(query string) (names []string) {
		for _, v := range decode[[]api.Volume](d.GET(query), http.StatusOK) {
			names = append(names, v.Name)
		}
		return names
	}
	for _, name := range []string{"e", "b", "b-1", "d"} {
		create(name, "slow")
	}
	create("f", "fast")

	peers.asked = nil
	require.Equal(t, []string{"b", "b-1"}, page("?limit=2"))
	require.Len(t, peers.asked, 1)
	require.Equal(t, []uuid.UUID{ids["b"], ids["b-1"]}, peers.asked[0].VolumeIDs)

	d.DELETE("/b-1").is(http.StatusNoContent)
	create("a", "fast")
	require.Equal(t, []string{"d", "e"}, page("?limit=2&after=b-1"), "changes before it move no page")
	require.Equal(t, []string{"f"}, page("?limit=2&after=e"))
	require.JSONEq(t, "[]", d.GET("?limit=2&after=f").Body.String())
	require.Equal(t, []string{"a", "f"}, page("?limit=2&value=fast"))
	require.Equal(t, []string{"a", "b", "d", "e", "f"}, page(""))
	for _, limit := range []string{"", "0", "-1", "1001", "ten"} {
		require.Contains(t, d.GET("?limit="+limit).failure(http.StatusBadRequest), "from 1 to 1000")
	}
}

func TestSixtyFourCreatesAtOnceOnTheSameDevicesAllSucceed(t *testing.T) {
	p := newPool(t, 64*gib, 64*gib, 64*gib)
	daemons := []daemon{p.daemon(0), p.daemon(1), p.daemon(2)}
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			answer := daemons[i%3].POST("", request{Name: fmt.Sprint("v", i), Size: gib, Replica: 3})
			assert.Equal(t, http.StatusCreated, answer.Code, answer.Body.String())
		})
	}
	wg.Wait()
	p.requireClaims(64*gib, 64*gib, 64*gib)
}

// written counts what etcd's history says that work wrote.
func (p *pool) written(work func()) (keys, bytes int) {
	from := p.snapshot().Revision
	work()
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	to := p.snapshot().Revision
	history := p.etcd.Config(uuid.New()).Client.Watch(ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(from+1))
	for from < to {
		resp := <-history
		require.NoError(p.t, resp.Err())
		for _, event := range resp.Events {
			keys, bytes, from = keys+1, bytes+len(event.Kv.Key)+len(event.Kv.Value), event.Kv.ModRevision
		}
	}
	return keys, bytes
}

func TestWhatACreateWritesDoesNotGrowWithThePool(t *testing.T) {
	p := newPool(t, slices.Repeat([]uint64{10_000 * gib}, 3)...)
	d := p.daemon(0)
	wide := func(name string, bricks int) request {
		return request{Name: name, Size: uint64(bricks/3) * gib, Replica: 3, Distribute: bricks / 3}
	}
	create := func(req request) func() { return func() { d.POST("", req).is(http.StatusCreated) } }
	keys, bytes := p.written(create(wide("first", 30)))
	require.Greater(t, keys, 60)

	for batch := range 10 {
		_, err := p.store.Update(t.Context(), func(c *store.Change) error {
			for i := range 20 {
				o := mustSpec(t, wide("", 30))
				o.name = fmt.Sprintf("v%d-%d", batch, i)
				v, err := d.creator.draftVolume(c, o, uuid.New(), candidate.Outages{})
				require.NoError(t, err)
				v.Pending = false
				c.Put(v)
			}
			return nil
		})
		require.NoError(t, err)
	}
	require.Len(t, p.snapshot().Volumes(), 201)
	laterKeys, laterBytes := p.written(create(wide("later", 30)))
	// The peers' reports may share a commit, and so a receipt. The sums have more digits.
	require.InDelta(t, keys, laterKeys, 2)
	require.InDelta(t, bytes, laterBytes, 600)

	require.Len(t, d.POST("", wide("wide", 300)).volume(http.StatusCreated).Subvols, 100)
	keys, _ = p.written(func() {
		require.Contains(t, d.POST("", wide("too-wide", 1026)).failure(http.StatusBadRequest), "1024")
	})
	require.Zero(t, keys)
}
