package volfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

// The records are written to directly, past the checks that a request meets.
func FuzzAnOptionAddsOnlyItsOwnLine(f *testing.F) {
	for _, seed := range [][2]string{
		{"a", "on"}, {"a", "1\n    option b 2"}, {"a 1\n    option b", "2"}, {"a", "`date`"}, {"a", "end-volume"},
		{"a", ""}, {"a", "1\x00"}, {"a", "\u2028\u0085\xff"}, {"a", "x\\"}, {"a", "#"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		for kind, render := range map[string]func(Layout) (string, error){"cluster/replicate": TrustedClient, "storage/posix": lastBrick} {
			l := layout(state.Replicate, 1, 3)
			plain, err := render(l)
			require.NoError(t, err)
			// The prefix keeps the name from being one that the graph has.
			l.Volume.Options = map[string]string{Key{Kind: kind, Name: "fuzz-" + name}.String(): value}
			got, err := render(l)
			if err != nil {
				continue
			}
			line := "    option fuzz-" + name + " " + value + "\n"
			require.Equal(t, []string{"option3"}, shape(line))
			require.False(t, strings.ContainsAny(line, "\"`\\#\x00"))
			require.Contains(t, got, line)
			require.Equal(t, plain, strings.Replace(got, line, "", 1))
		}
	})
}
