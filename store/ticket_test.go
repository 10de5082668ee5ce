package store_test

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

// A commit that was sent would add its own waits to that for the ticket.
func TestNothingIsSentIfQuorumWentWithThePeerWhoHeldTheTicket(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t)
	cfg := etcd.Config(uuid.New())
	_, err := cfg.Client.Put(t.Context(), fmt.Sprintf("/bricklayer/%s/turns/%s", etcd.Epoch.Pool, uuid.New()), `{"since": 1, "guarded": ["volumes/"]}`)
	require.NoError(t, err)
	_, err = storetest.Run(t, store.Open(cfg)).Update(t.Context(), func(c *store.Change) error {
		etcd.Stop()
		c.Put(state.Volume{Name: "v"})
		return nil
	})
	require.ErrorIs(t, err, store.ErrNoQuorum)
}
