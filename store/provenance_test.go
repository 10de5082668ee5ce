package store_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestAnotherPeerLearnsWhichRequestChangedARecord(t *testing.T) {
	etcd, volume := storetest.Start(t), state.Volume{Name: "v"}
	writer, reader := etcd.Store(uuid.New()), etcd.Store(uuid.New())
	for _, request := range []string{"first", "second", ""} {
		written, err := writer.Update(trace.With(t.Context(), trace.Request{ID: request}), func(c *store.Change) error {
			c.Put(volume)
			return nil
		})
		require.NoError(t, err)
		read, err := reader.Reach(t.Context(), written.Revision)
		require.NoError(t, err)
		require.Equal(t, store.Provenance{Revision: written.Revision, Request: request}, read.ProvenanceOf(volume))
	}
}
