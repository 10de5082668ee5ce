package device

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// host is a real store, and one peer with one disk that holds only a label.
type host struct {
	t      *testing.T
	peer   uuid.UUID
	store  *store.Store
	router *mux.Router

	off   bool
	label uuid.UUID
	// failure is what the peer reports of the disk.
	failure string
	// next, if set, runs once at the start of the next Prepare or Release,
	// which fails with its error.
	next func() error
	// kill ends the request in flight, as the death of its daemon would.
	kill func()
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{t: t, peer: uuid.New(), router: mux.NewRouter()}
	h.store = storetest.Start(t, state.Peer{ID: h.peer, Presence: state.Presence{Name: "a"}}).Store(h.peer)
	log, _ := test.NewNullLogger()
	for _, route := range New(Config{Store: h.store, Peers: h, Disks: h, Log: log}).Routes() {
		h.router.Methods(route.Method).Path(route.Path).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := route.Handler(w, r); rest.StatusOf(err) != 0 {
				http.Error(w, err.Error(), rest.StatusOf(err))
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return h
}

func (h *host) Online(uuid.UUID) bool { return !h.off }

func (h *host) Ask(context.Context, uuid.UUID, wire.Query) (wire.Report, error) {
	return wire.Report{DeviceErrors: map[uuid.UUID]string{h.label: h.failure}}, nil
}

func (h *host) IdentifyDevice(context.Context, state.Device) (uuid.UUID, error) { return h.label, nil }

func (h *host) begin() error {
	if h.off {
		return transaction.ErrOffline
	}
	if next := h.next; next != nil {
		h.next = nil
		return next()
	}
	return nil
}

func (h *host) Prepare(_ context.Context, dev state.Device) (state.Device, error) {
	if err := h.begin(); err != nil {
		return dev, err
	}
	if h.label != uuid.Nil && h.label != dev.ID {
		return dev, storage.Errorf(storage.ErrRefused, "the disk is not blank")
	}
	h.label, dev.Total, dev.ExtentSize, dev.VgName = dev.ID, 100, 4, "vg"
	return dev, nil
}

func (h *host) Resize(_ context.Context, dev state.Device) (state.Device, error) {
	return dev, h.begin()
}

func (h *host) Release(_ context.Context, dev state.Device) error {
	err := h.begin()
	if err == nil && h.label == dev.ID {
		h.label = uuid.Nil
	}
	return err
}

// call sends a request under the peer's devices, and returns the answer's body.
func (h *host) call(method, path string, body any, status int) string {
	h.t.Helper()
	raw, err := json.Marshal(body)
	require.NoError(h.t, err)
	ctx, cancel := context.WithCancel(h.t.Context())
	defer cancel()
	h.kill = cancel
	w := httptest.NewRecorder()
	h.router.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, "/v1/devices/"+h.peer.String()+path, bytes.NewReader(raw)))
	require.Equal(h.t, status, w.Code, w.Body.String())
	return w.Body.String()
}

func (h *host) add(status int) string {
	h.t.Helper()
	return h.call(http.MethodPost, "", api.DeviceAddRequest{Device: "/dev//vdb/"}, status)
}

func (h *host) remove(status int) string {
	h.t.Helper()
	return h.call(http.MethodDelete, "/dev/vdb", nil, status)
}

func (h *host) shown(path string) (devices []api.Device) {
	require.NoError(h.t, json.Unmarshal([]byte(h.call(http.MethodGet, path, nil, http.StatusOK)), &devices))
	return devices
}

func (h *host) update(plan func(*store.Change)) {
	_, err := h.store.Update(h.t.Context(), func(c *store.Change) error {
		plan(c)
		return nil
	})
	require.NoError(h.t, err)
}

func (h *host) records() []state.Device { return h.store.Snapshot().Devices() }

func (h *host) die() error {
	h.kill()
	return context.Canceled
}

func TestADeviceIsAddedShownDisabledAndRemoved(t *testing.T) {
	h := newHost(t)
	require.JSONEq(t, "[]", h.call(http.MethodGet, "", nil, http.StatusOK))
	h.add(http.StatusCreated)
	require.Contains(t, h.add(http.StatusBadRequest), "already exists")
	require.Equal(t, "vg", h.records()[0].VgName)

	h.failure = "disk on fire"
	h.call(http.MethodPost, "/dev/vdb", api.DeviceEditRequest{State: "off"}, http.StatusBadRequest)
	h.call(http.MethodPost, "/dev/vdb", api.DeviceEditRequest{State: api.DeviceDisabled}, http.StatusOK)
	require.Equal(t, []api.Device{{
		Device: "/dev/vdb", Provisioner: "lvm", State: api.DeviceDisabled, PeerID: h.peer,
		TotalSize: 100, FreeSize: 100, ExtentSize: 4, Error: "disk on fire",
	}}, h.shown("/dev/vdb"))
	h.call(http.MethodPost, "/dev/vdb", api.DeviceEditRequest{State: api.DeviceEnabled}, http.StatusOK)
	require.Equal(t, api.DeviceEnabled, h.shown("")[0].State)

	h.remove(http.StatusNoContent)
	require.Zero(t, h.label)
	require.Empty(t, h.records())
	h.remove(http.StatusNotFound)
}

func TestASparseDeviceIsShownAsSuch(t *testing.T) {
	h := newHost(t)
	h.call(http.MethodPost, "", api.DeviceAddRequest{Device: "/srv", Provisioner: api.ProvisionerLoop, Sparse: true}, http.StatusCreated)
	require.True(t, h.shown("/srv")[0].Sparse)
}

func TestAnAddThatCannotWorkLeavesNoRecord(t *testing.T) {
	h := newHost(t)
	for _, path := range []string{"", "dev/vdb", "/", "/..", "/a\nb", "/" + strings.Repeat("a", maxPath)} {
		require.Contains(t, h.call(http.MethodPost, "", api.DeviceAddRequest{Device: path}, http.StatusBadRequest), `field "device"`)
	}
	require.Contains(t, h.call(http.MethodPost, "", api.DeviceAddRequest{Device: "/a", Provisioner: "zfs"}, http.StatusBadRequest),
		`field "provisioner"`)
	require.Contains(t, h.call(http.MethodPost, "", api.DeviceAddRequest{Device: "/a", Sparse: true}, http.StatusBadRequest), `field "sparse"`)

	h.label = uuid.New()
	require.Regexp(t, `not blank.*"loop"`, h.add(http.StatusBadRequest))
	h.off = true
	require.Contains(t, h.add(http.StatusServiceUnavailable), "a is offline")
	h.update(func(c *store.Change) { c.Put(state.Peer{ID: h.peer, Leaving: true}) })
	h.add(http.StatusConflict)
	h.peer = uuid.New()
	h.add(http.StatusNotFound)
	require.Empty(t, h.records())
}

func TestAnAddThatIsCutShortIsHiddenAndResumed(t *testing.T) {
	h := newHost(t)
	h.next = func() error {
		h.label = h.records()[0].ID
		return h.die()
	}
	h.add(http.StatusInternalServerError)
	require.Empty(t, h.shown(""))
	h.call(http.MethodGet, "/dev/vdb", nil, http.StatusNotFound)

	h.add(http.StatusCreated)
	require.Len(t, h.records(), 1)
	require.Len(t, h.shown(""), 1)
}

func TestATwinAddKeepsTheClaimsMadeSinceTheFirstFinished(t *testing.T) {
	h := newHost(t)
	h.next = func() error {
		h.add(http.StatusCreated)
		h.claim()
		return nil
	}
	h.add(http.StatusCreated)
	require.EqualValues(t, 40, h.shown("")[0].UsedSize)
}

func TestAnAddThatARemovalOvertakesLeavesNoLabel(t *testing.T) {
	h := newHost(t)
	h.next = func() error {
		h.remove(http.StatusNoContent)
		return nil
	}
	h.add(http.StatusConflict)
	require.Empty(t, h.records())
	require.Zero(t, h.label)
}

func (h *host) claim() state.BrickRef {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: h.peer}, DeviceID: h.label, VolumeName: "v", Claim: 40}
	h.update(func(c *store.Change) { require.NoError(h.t, transaction.AddBrick(c, b)) })
	return b.BrickRef
}

func TestADeviceStaysUntilItsBricksAreReallyGone(t *testing.T) {
	h := newHost(t)
	h.add(http.StatusCreated)
	ref := h.claim()
	require.Contains(t, h.remove(http.StatusConflict), "a brick of volume v")

	h.update(func(c *store.Change) { transaction.DropBrick(c, ref) })
	h.failure = "the mount is busy"
	require.Regexp(t, "yet to remove.*the mount is busy", h.remove(http.StatusConflict))
	require.EqualValues(t, 40, h.shown("")[0].PendingReleaseSize)

	h.update(func(c *store.Change) { transaction.FinishRemoval(c, ref) })
	h.next = func() error { return storage.Errorf(storage.ErrRefused, "it holds an image") }
	require.Contains(t, h.remove(http.StatusConflict), "it holds an image")
	require.Equal(t, api.DeviceDisabled, h.shown("")[0].State)
	h.remove(http.StatusNoContent)
}

func TestAnEmptyDeviceIsGivenUpWhenItsPeerOrDiskHasFailed(t *testing.T) {
	h := newHost(t)
	h.add(http.StatusCreated)
	h.next = func() error { return errors.New("input/output error") }
	h.remove(http.StatusNoContent)

	h.label = uuid.Nil
	h.add(http.StatusCreated)
	h.off = true
	h.remove(http.StatusNoContent)
	require.Empty(t, h.records())
}

func TestARemovalThatIsCutShortTakesNoBricksAndIsFinished(t *testing.T) {
	h := newHost(t)
	h.add(http.StatusCreated)
	first := h.label
	h.next = h.die
	h.remove(http.StatusInternalServerError)
	require.True(t, h.records()[0].Preparing)
	h.call(http.MethodPost, "/dev/vdb", api.DeviceEditRequest{State: api.DeviceEnabled}, http.StatusNotFound)

	h.add(http.StatusCreated)
	require.NotEqual(t, first, h.label)
	require.Len(t, h.records(), 1)

	h.next = h.die
	h.remove(http.StatusInternalServerError)
	h.remove(http.StatusNoContent)
	require.Zero(t, h.label)
	require.Empty(t, h.records())
}
