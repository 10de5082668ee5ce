package embedded

import (
	"errors"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestAStorageVersionErrorIsLoggedUnlessTheMemberIsJustNew(t *testing.T) {
	log, entries := test.NewNullLogger()
	etcd := newLogger(log, newCrash())
	etcd.Error("failed to update storage version", zap.Error(errors.New("cannot detect storage schema version: missing term information")))
	require.Empty(t, entries.AllEntries())
	etcd.Error("failed to update storage version", zap.Error(errors.New("cannot create migration plan")))
	require.Len(t, entries.AllEntries(), 1)
}
