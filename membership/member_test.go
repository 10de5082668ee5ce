package membership

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

func TestTheMemberOfAPeerThatHasMovedRestsWithoutComplaint(t *testing.T) {
	for cause, memberID := range map[error]uint64{errUnseated: 7, identity.ErrReplaced: 0} {
		synctest.Test(t, func(t *testing.T) {
			file, err := identity.Open(t.TempDir(), false)
			require.NoError(t, err)
			require.NoError(t, file.Update(func(id *identity.Identity) { id.MemberID = memberID }))
			log, hook := test.NewNullLogger()
			n := &Node{cfg: Config{Identity: file}, log: log}
			n.ended, n.end = context.WithCancelCause(t.Context())
			n.leave()

			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			require.NoError(t, newMember(n).afterStop(ctx, cause))
			require.Error(t, ctx.Err(), "the member must not be started again")
			require.Empty(t, hook.AllEntries())
		})
	}
}
