package volfile

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// BarrierTime is how long a new graph's barrier stays up: a second for the graph to
	// connect, and the second for which the kernel trusts the old graph's names.
	BarrierTime = 2 * time.Second

	barrierKind = "features/barrier"
	// barrierSuffix ends the name of the translator that withBarrier adds.
	barrierSuffix = "-barrier"
)

// withBarrier puts a barrier, lowered, below the top of a client's graph.
//
// A rename can move a name that the kernel has from an old graph into a directory that it
// has from the new one. mount/fuse then knows no file of that name, and answers the next
// rename or removal of it with success. So the first rename must last until the kernel
// looks the name up again. A raised barrier holds back its answer.
func (g graph) withBarrier(volume string) graph {
	top := len(g) - 1
	// A client whose volfile server fails lowers the barrier by itself.
	timeout := strconv.Itoa(int((BarrierTime + time.Second).Seconds()))
	barrier := translator{name: volume + barrierSuffix, kind: barrierKind, children: g[top].children,
		options: options{"barrier": Off, "barrier-timeout": timeout}}
	g[top].children = []string{barrier.name}
	return slices.Insert(g, top, barrier)
}

// RaiseBarrier returns a client's volfile with its barrier up. The wiring stays the same.
func RaiseBarrier(text string) string {
	return strings.Replace(text, "option barrier "+Off+"\n", "option barrier "+On+"\n", 1)
}
