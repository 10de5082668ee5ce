package volume

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

func bricksAt(path string, peers ...int) (bricks []api.BrickRequest) {
	for _, n := range peers {
		bricks = append(bricks, api.BrickRequest{PeerID: peerID(n).String(), Path: path})
	}
	return bricks
}

func replicaAt(path string, peers ...int) api.SubvolRequest {
	return api.SubvolRequest{Type: api.RequestSubvolReplicate, Replica: len(peers), Bricks: bricksAt(path, peers...)}
}

func TestExplicitBricksTakeTheirShapeAndNoSpace(t *testing.T) {
	p := newPool(t, gib, gib, gib)
	p.set(off, 0)
	d := p.daemon(1)
	arbiter := api.SubvolRequest{Type: api.RequestSubvolReplicate, Replica: 2, Arbiter: 1, Bricks: bricksAt("/b//v/", 0, 1, 2)}
	arbiter.Bricks[0].Type = api.RequestBrickArbiter
	v := d.POST("", request{Name: "v", Subvols: []api.SubvolRequest{arbiter}}).volume(http.StatusCreated)
	last := v.Subvols[0].Bricks[2]
	require.Equal(t, []any{peerID(0), api.BrickArbiter, "/b/v", false}, []any{last.PeerID, last.Type, last.Path, last.Provisioned})
	require.Equal(t, map[string]string{api.MetadataProvisionType: ""}, v.Metadata)
	require.Contains(t, d.POST("/v/expand", expansion{Size: gib}).failure(http.StatusBadRequest), "grow their file systems")

	v = d.POST("/v/expand", expansion{Bricks: bricksAt("/b/v2", 2, 1, 0)}).volume(http.StatusOK)
	require.Equal(t, 1, v.Subvols[1].ArbiterCount)
	plain := api.SubvolRequest{Type: api.RequestSubvolDistribute, Bricks: bricksAt("/b/plain", 1, 2)}
	require.Equal(t, 2, d.POST("", request{Name: "plain", Subvols: []api.SubvolRequest{plain}}).volume(http.StatusCreated).DistributeCount)
	p.requireClaims(0, 0, 0)
}

func TestExplicitBricksThatTheRecordsRuleOutAreRefused(t *testing.T) {
	p := newPool(t, gib, gib, gib)
	d := p.daemon(0)
	d.POST("", request{Name: "first", Subvols: []api.SubvolRequest{replicaAt("/b/first", 0, 1, 2)}}).is(http.StatusCreated)
	p.set(off, 2)
	onePeer := replicaAt("/b/1", 0, 0)
	onePeer.Bricks[1].Path = "/b/2"
	for want, subvols := range map[string][]api.SubvolRequest{
		"/b/first is a brick of volume first": {replicaAt("/b/first/", 0, 1)},
		"lies in /b/first":                    {replicaAt("/b/x/../first/in", 0, 1)},
		"holds /b/first":                      {replicaAt("/b", 0, 1)},
		"is a brick of volume v":              {replicaAt("/c", 0, 1), replicaAt("/c", 0, 1)},
		"different shapes":                    {replicaAt("/c", 0, 1), replicaAt("/d", 0, 1, 2)},
		"not absolute":                        {replicaAt("c", 0, 1)},
		"not a peer of this pool":             {replicaAt("/c", 0, 9)},
		"needs 2 of its 2 bricks":             {replicaAt("/c", 0, 2)},
		`set "force"`:                         {onePeer},
		"call for 2 bricks":                   {{Type: api.RequestSubvolReplicate, Replica: 2, Bricks: bricksAt("/c", 0, 1, 2)}},
		"0 of its bricks have that type":      {{Type: api.RequestSubvolReplicate, Replica: 2, Arbiter: 1, Bricks: bricksAt("/c", 0, 1, 2)}},
		"at least 3":                          {{Type: api.RequestSubvolDisperse, Bricks: bricksAt("/c", 0, 1)}},
	} {
		assert.Contains(t, d.POST("", request{Name: "v", Subvols: subvols}).failure(http.StatusBadRequest), want)
	}
	d.POST("", request{Name: "v", Force: true, Subvols: []api.SubvolRequest{onePeer}}).is(http.StatusCreated)
}
