package heal

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gorilla/mux"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestASlotThatNoVolfileNamesYetIsLeftOutOfAHeal(t *testing.T) {
	slots := []state.Slot{{Name: "old"}, {Name: "next", Stage: state.Filling}, {Name: "last", Stage: state.Queued}}
	snap := store.NewSnapshot(state.Volume{Name: "v", State: state.Started, Subvols: []state.Subvol{{Kind: state.Replicate, Slots: slots}}})
	v, err := healable(snap, mux.SetURLVars(httptest.NewRequest(http.MethodGet, "/", nil), map[string]string{"volume": "v"}))
	require.NoError(t, err)
	require.Equal(t, slots[:2], v.Slots())
	require.Len(t, snap.Volumes()[0].Slots(), 3, "the record is shared, and must not change")
}
