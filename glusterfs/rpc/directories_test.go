package rpc

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestDirectoriesAreLockedFromTheHighestID(t *testing.T) {
	require.Equal(t, []uuid.UUID{{2}, {1}}, inLockOrder([]uuid.UUID{{1}, {2}, {1}}))
}
