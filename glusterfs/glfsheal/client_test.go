package glfsheal

import (
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAResolutionIsRepeatedOnlyWhileAFileCannotBeLocked(t *testing.T) {
	const locked = "Healing /f failed:Transport endpoint is not connected.\n"
	for _, outputs := range [][]string{
		{"Healed /f.\n"},
		{"Healing /f failed: File not in split-brain.\n"},
		{"Healed /e.\n" + locked, "Healed /f.\n"},
		{locked, locked, locked},
	} {
		runs := 0
		out, err := retryWhileLocked(t.Context(), func() ([]byte, error) {
			require.Less(t, runs, len(outputs), "%q", outputs)
			runs++
			return []byte(outputs[runs-1]), nil
		})
		require.NoError(t, err)
		require.Len(t, outputs, runs)
		require.Equal(t, outputs[runs-1], string(out))
	}
}

func TestTheProgramsAccountDoesNotHideItsCrash(t *testing.T) {
	out, crash := []byte("Volume heal\nfailed.\n"), &command.Error{Program: install.HealProgram, ExitCode: -1, Signal: syscall.SIGSEGV}
	require.Equal(t, Failure("Volume heal failed"), failure(out, &command.Error{ExitCode: 1}))
	require.Equal(t, crash, failure(nil, crash))
	require.ErrorIs(t, failure(out, crash), Failure("Volume heal failed"))
	require.ErrorContains(t, failure(out, crash), "SIGSEGV")
}

func TestAListingKeepsNamesWholeWhateverTheyHold(t *testing.T) {
	id := uuid.New()
	text := "Brick c:/p\nStatus: Transport endpoint is not connected\nNumber of entries: -\n\n" +
		"Brick a:/p\n/two words  \n/bell\a\xff\nStatus: x \n<gfid:" + id.String() + "> - Is in split-brain\n/ - Possibly undergoing heal\n" +
		"Status: Connected\nNumber of entries: 4\n\n"
	bricks, err := parseListing(text, []string{"c:/p", "a:/p"}, Pending)
	require.NoError(t, err)
	require.Equal(t, []Brick{
		{Status: "Transport endpoint is not connected", Entries: Unknown},
		{Status: "Connected", Entries: 4, Files: []wire.File{
			{Path: []byte("/two words ")}, {Path: []byte("/bell\a\xff\nStatus: x")}, {GFID: id}, {Path: []byte("/")},
		}},
	}, bricks)

	_, err = parseListing(text, []string{"b:/p", "c:/p", "a:/p"}, Pending)
	require.ErrorContains(t, err, "b:/p", "a brick that is left out must not pass for one with nothing to heal")
}

func TestASummaryHasEachCount(t *testing.T) {
	bricks, err := parseListing("Brick a:/p\nStatus: Connected\nTotal Number of entries: 6\nNumber of entries in heal pending: 3\n"+
		"Number of entries in split-brain: 2\nNumber of entries possibly healing: 1\n\n", []string{"a:/p"}, Summary)
	require.NoError(t, err)
	require.Equal(t, []Brick{{Status: "Connected", Entries: 6, Pending: 3, InSplitBrain: 2, Healing: 1}}, bricks)
}
