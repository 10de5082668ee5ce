package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const csiCreateBody = `{"name":%q,"subvols":null,"metadata":{"VolumeOwner":"org.gluster.glusterfs"},"size":1000000000,"replica":3,"provisioner":"lvm","options":null}`

// csiDriver sends what gluster-csi-driver sends, and judges answers as it does.
type csiDriver struct {
	t    *testing.T
	pool *pool.Pool
	via  *pool.Peer
}

func (d csiDriver) call(method, path, body string, accepted ...int) (int, []byte) {
	d.t.Helper()
	status, answer, err := d.via.Do(d.t.Context(), method, path, body)
	require.NoError(d.t, err)
	require.Contains(d.t, accepted, status, "%s %s: %s", method, path, answer)
	return status, answer
}

// createVolume returns the peer from which the driver would mount.
func (d csiDriver) createVolume(name string) *pool.Peer {
	d.t.Helper()
	const start = `{"force-start-bricks":true}`
	path := "/v1/volumes/" + name
	if status, answer := d.call(http.MethodGet, path, "", http.StatusOK, http.StatusNotFound); status == http.StatusNotFound {
		d.call(http.MethodPost, "/v1/volumes", fmt.Sprintf(csiCreateBody, name), http.StatusCreated)
	} else {
		var v api.Volume
		require.NoError(d.t, json.Unmarshal(answer, &v))
		require.Equal(d.t, "org.gluster.glusterfs", v.Metadata["VolumeOwner"])
		require.EqualValues(d.t, 1_000_000_000, v.Capacity)
		if v.State != api.VolumeStarted {
			d.call(http.MethodPost, path+"/start", start, http.StatusOK)
		}
	}
	d.call(http.MethodPost, path+"/start", start, http.StatusOK)

	var peers []api.Peer
	_, answer := d.call(http.MethodGet, "/v1/peers", "", http.StatusOK)
	require.NoError(d.t, json.Unmarshal(answer, &peers))
	addresses := peers[0].PeerAddresses
	host, _, _ := strings.Cut(addresses[len(addresses)-1], ":")
	i := slices.IndexFunc(d.pool.Live(), func(p *pool.Peer) bool { return p.Host.Address().String() == host })
	require.NotEqual(d.t, -1, i, "%s is no live peer", host)
	return d.pool.Live()[i]
}

func (d csiDriver) deleteVolume(name string) {
	d.t.Helper()
	path := "/v1/volumes/" + name
	switch status, answer := d.call(http.MethodPost, path+"/stop", "", http.StatusOK, http.StatusNotFound, http.StatusBadRequest); status {
	case http.StatusNotFound:
		return
	case http.StatusBadRequest:
		require.JSONEq(d.t, `{"errors":[{"code":1,"message":"volume already stopped"}]}`, string(answer))
	}
	d.call(http.MethodDelete, path, "", http.StatusNoContent, http.StatusNotFound)
}

// cycle makes, uses and deletes a volume, and repeats each call as a retry would.
func (d csiDriver) cycle() {
	d.t.Helper()
	name := "pvc-" + uuid.NewString()
	d.createVolume(name)
	mount := d.pool.Client.Mount(d.createVolume(name), name)
	mount.RequireFiles(mount.Write(1, 2))
	mount.Unmount()
	d.deleteVolume(name)
	d.deleteVolume(name)

	// The driver may die between any two of its calls.
	d.call(http.MethodPost, "/v1/volumes", fmt.Sprintf(csiCreateBody, name), http.StatusCreated)
	d.deleteVolume(name)
	d.call(http.MethodPost, "/v1/volumes", fmt.Sprintf(csiCreateBody, name), http.StatusCreated)
	d.createVolume(name)
	d.via.Stop(name)
	d.deleteVolume(name)
	requireEmpty(d.t, d.via)
}

func TestTheCSIDriverCreatesAndDeletesVolumesEvenWithAPeerOff(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: 3 * pool.GiB, Client: true})
	driver := csiDriver{t: t, pool: p, via: p.Peers[0]}
	_, answer := driver.call(http.MethodPost, "/v1/volumes", fmt.Sprintf(csiCreateBody, "pvc"), http.StatusBadRequest)
	require.Contains(t, string(answer), api.ClusterProvisionerFallback)
	driver.via.CLI("volume", "set", "all", api.ClusterProvisionerFallback, "on")
	driver.cycle()

	first := driver.createVolume("pvc")
	first.PowerOff()
	driver.via = p.Live()[0]
	p.AwaitLiveness()
	driver.deleteVolume("pvc")
	driver.cycle()

	driver.via.CLI("volume", "set", "all", api.ClusterAllowDegraded, "off")
	_, answer = driver.call(http.MethodPost, "/v1/volumes", fmt.Sprintf(csiCreateBody, "pvc"), http.StatusBadRequest)
	require.Contains(t, string(answer), "allow-degraded")
	first.PowerOn()
	p.AwaitLiveness()
}
