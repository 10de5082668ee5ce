package volume

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gorilla/mux"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestARequestThatSaysOverridesThePoolOnDeferral(t *testing.T) {
	p := newPool(t, 4*gib, 4*gib, 4*gib)
	_, err := p.store.Update(t.Context(), func(c *store.Change) error {
		c.Put(state.Policy{RefuseDegraded: true})
		return nil
	})
	require.NoError(t, err)
	p.set(off, 2)
	d, req := p.daemon(0), api.VolumeCreateRequest{Name: "data", Size: gib, Replica: 3}
	require.Contains(t, d.POST("", req).failure(http.StatusBadRequest), `"allow-degraded": true`)
	req.AllowDegraded = new(true)
	d.POST("", req).is(http.StatusCreated)
}

func TestLoopDevicesStandInOnlyWhereLVMCannotServe(t *testing.T) {
	o, err := specOf(api.VolumeCreateRequest{Name: "data", Size: gib, Provisioner: "lvm"})
	require.NoError(t, err)
	candidates, fallback := candidatesOf(8*gib, 4*gib), state.Policy{ProvisionerFallback: true}
	_, err = placement.Plan(o.under(state.Policy{}, candidates).request(), candidates)
	require.ErrorContains(t, err, api.ClusterProvisionerFallback)
	for _, want := range []state.Provisioner{state.Loop, state.LVM} {
		candidates[1].Devices[0].Provisioner = want
		devices, err := placement.Plan(o.under(fallback, candidates).request(), candidates)
		require.NoError(t, err)
		require.Equal(t, want, devices[0][0].Provisioner)
	}
}

func TestAnAmendmentIsKeptEvenIfTooFewBricksAreOnline(t *testing.T) {
	p := newPool(t, 4*gib, 4*gib, 4*gib)
	d := p.daemon(0)
	d.POST("", api.VolumeCreateRequest{Name: "data", Size: gib, Replica: 3}).is(http.StatusCreated)
	d.POST("/data/start", nil).is(http.StatusOK)
	p.set(failing, 1, 2)

	options := map[string]string{"cluster/replicate.eager-lock": "off"}
	r := mux.SetURLVars(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), map[string]string{"volume": "data"})
	_, err := d.Amend(r, func(c *store.Change, v *state.Volume) error {
		v.Options = options
		c.Put(*v)
		return nil
	})
	require.Equal(t, http.StatusServiceUnavailable, rest.StatusOf(err))
	require.ErrorContains(t, err, "disk on fire")
	v, _ := p.snapshot().Volume("data")
	require.Equal(t, options, v.Options)
}
