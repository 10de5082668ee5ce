package member

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
)

func TestTheMemberOfAPeerThatHasMovedStaysStoppedAndLogsNothing(t *testing.T) {
	for cause, memberID := range map[error]uint64{errRemoved: 7, identity.ErrReplaced: 0} {
		synctest.Test(t, func(t *testing.T) {
			file, err := identity.Open(t.TempDir(), false)
			require.NoError(t, err)
			require.NoError(t, file.Update(func(id *identity.Identity) { id.MemberID = memberID }))
			log, hook := test.NewNullLogger()
			lifetime.New(file).Leave()

			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			require.NoError(t, New(Config{Identity: file, Log: log}).afterStop(ctx, cause))
			require.Error(t, ctx.Err(), "the member must not be started again")
			require.Empty(t, hook.AllEntries())
		})
	}
}
