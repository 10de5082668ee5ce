package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// pages is a file that fills whole pages, and is too large for quick-read.
func pages(letter string) string { return strings.Repeat(letter, 128<<10) }

func awaitPages(t *testing.T, n *pool.Node, file, letter string) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s reads as %s", file, letter), func(ctx context.Context) error {
		result, err := n.Try(ctx, "cat", file)
		if err == nil && result.Stdout != pages(letter) {
			return fmt.Errorf("it has %d bytes, and begins with %.1q", len(result.Stdout), result.Stdout)
		}
		return err
	})
}

// overwrite gives a file other bytes, and never another length.
func overwrite(n *pool.Node, file, letter string) {
	n.Run("sh", "-c", `tr -c "$2" "$2" <"$1" | dd of="$1" conv=notrunc,fsync`, "sh", file, letter)
}

func TestAClientThatWroteAFileSeesAnothersOverwriteOfTheSameLength(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	for _, cache := range []string{"on", "off"} {
		setOptions(t, a, "data", map[string]string{"performance.stat-prefetch": cache})
		first, second := p.Client.Mount(a, "data").Dir+"/"+cache, a.Mount(a, "data").Dir+"/"+cache
		// The answer to an fsync would give md-cache the file's times.
		p.Client.WriteFile("/run/source", pages("a"))
		p.Client.Run("dd", "if=/run/source", "of="+first, "bs=128k")
		awaitPages(t, a.Node, second, "a")
		overwrite(a.Node, second, "b")
		awaitPages(t, p.Client, first, "b")
	}
}

func TestWithAutoInvalidationTheFirstReadOfARenamedAndOverwrittenFileIsRight(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	// In the root a client looks each new name up twice, which mostly hides the fault.
	writer, reader := a.Mount(a, "data").Dir+"/dir", p.Client.Mount(a, "data", "auto-invalidation=yes").Dir+"/dir"
	a.Run("mkdir", writer)
	a.WriteFile(writer+"/old", pages("a"))
	awaitPages(t, p.Client, reader+"/old", "a")
	a.Run("mv", writer+"/old", writer+"/new")
	overwrite(a.Node, writer+"/new", "b")
	require.Equal(t, "b", p.Client.Run("head", "-c", "1", reader+"/new"))
}
