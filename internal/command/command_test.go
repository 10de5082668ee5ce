package command

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestArgumentsReachTheProgramAsData(t *testing.T) {
	out, err := Run(t.Context(), "echo", "$HOME; *")
	require.NoError(t, err)
	require.Equal(t, "$HOME; *\n", string(out))
}

func TestAFailureCarriesItsStatusAndOneLineOfStderr(t *testing.T) {
	_, err := Run(t.Context(), "sh", "-c", "echo no >&2; echo room >&2; exit 3")
	require.Equal(t, &Error{Program: "sh", ExitCode: 3, Stderr: "no room"}, err)
}

func TestAProgramThatASignalEndedNamesIt(t *testing.T) {
	_, err := Run(t.Context(), "sh", "-c", "echo half >&2; kill -KILL $$")
	require.EqualError(t, err, "sh was ended by SIGKILL: half")
}

func TestAMissingProgramAndAnEndedContextAreNoExitStatus(t *testing.T) {
	_, err := Run(t.Context(), "no-such-program")
	require.ErrorIs(t, err, exec.ErrNotFound)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(ctx, "sleep", "60")
	require.ErrorIs(t, err, context.Canceled)
}

func TestTheSystemsFoldersAreSearchedAfterThoseOfPATH(t *testing.T) {
	require.Equal(t, SystemPath, WithSystemPath(""))
	require.Equal(t, SystemPath, WithSystemPath(SystemPath))
	require.Equal(t, "/opt/bin:/usr/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/bin", WithSystemPath("/opt/bin:/usr/bin"))
}
