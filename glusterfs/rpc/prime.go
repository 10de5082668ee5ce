package rpc

import (
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// firstLine makes a connection's first volfile differ from the next.
	firstLine = "# This volfile is about to be fetched again.\n"
	// primeDelay is ample for a process to start its first graph.
	primeDelay = 2 * time.Second
)

// prime returns the text for a remote caller's first fetch, and has it fetch
// again. A mount of a subdirectory that has read only one volfile ends itself
// when any brick lacks the directory, as one that awaits a heal may. Once it has
// read a second, it tries that brick again every 3 s. No request shows whether a
// mount is of a subdirectory, and the second text changes no option and no graph.
func (c *session) prime(name, text string) (string, error) {
	c.primed = true
	// libgfapi would start two graphs if it got the texts at once. A mount reads them
	// in turn, and if it is told before this answer, it has both before it reaches a brick.
	if surelyAMount(name) {
		return firstLine + text, c.send(fetchAgain())
	}
	time.AfterFunc(primeDelay, func() { wake.Nudge(c.changed) })
	return firstLine + text, nil
}

// surelyAMount judges a caller by the volume's name, which libgfapi does not let start
// with a slash. Nothing else in their calls differs.
func surelyAMount(name string) bool { return strings.HasPrefix(name, "/") }
