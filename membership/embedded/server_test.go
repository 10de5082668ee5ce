package embedded

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACallThatACrashLeftWaitingForALockReturns(t *testing.T) {
	s := &Server{crash: newCrash()}
	held := make(chan struct{})
	defer close(held)
	_, err := use(s, func() (int, error) {
		s.crash.report("failed to commit tx")
		<-held
		return 1, nil
	})
	require.ErrorIs(t, err, ErrCrashed)
}

func TestAFaultOfTheMachineIsNoDamageToTheData(t *testing.T) {
	require.NotErrorIs(t, Damaged(syscall.EMFILE), ErrDamaged)
	require.NotErrorIs(t, Damaged(errors.New("failed to commit tx: read-only file system")), ErrDamaged)
	require.NotErrorIs(t, Damaged(errors.New("runtime: out of memory")), ErrDamaged)
	require.ErrorIs(t, Damaged(errors.New("walpb: crc mismatch")), ErrDamaged)
}
