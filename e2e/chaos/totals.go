package chaos

import (
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
)

// Totals sums up runs. Its zero value is ready, and safe for concurrent use.
type Totals struct {
	mu                     sync.Mutex
	runs, failedRuns       int
	faults                 []map[faultKind]int
	operations             []operation
	filesDone, filesFailed map[files.Kind]int
}

func (t *Totals) addRun(failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runs++; failed {
		t.failedRuns++
	}
}

func (t *Totals) addFaults(faults map[faultKind]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = append(t.faults, faults)
}

func (t *Totals) addOperations(operations []operation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, op := range operations {
		t.operations = append(t.operations, operation{Verb: op.Verb, Outcome: op.Outcome})
	}
}

func (t *Totals) addFileOperations(kind files.Kind, done, failed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.filesDone == nil {
		t.filesDone, t.filesFailed = map[files.Kind]int{}, map[files.Kind]int{}
	}
	t.filesDone[kind] += done
	t.filesFailed[kind] += failed
}

// String returns tables of the faults by kind and the operations by outcome.
func (t *Totals) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format, args...) }

	printf("runs: %d, of which %d failed\n\nfile operation\tdone\tfailed\n", t.runs, t.failedRuns)
	for _, kind := range files.Kinds() {
		if done, ok := t.filesDone[kind]; ok {
			printf("%s\t%d\t%d\n", kind, done, t.filesFailed[kind])
		}
	}
	printf("\n")
	all := 0
	for _, kind := range faultKinds() {
		count := 0
		for _, run := range t.faults {
			count += run[kind]
		}
		all += count
		printf("%s\t%d\n", kind, count)
	}
	printf("all faults\t%d\n\noperation\tdone\trecorded\trefused\tfailed\tunknown\tstale\n", all)
	for _, v := range []verb{create, start, set, grow, widen, replace, stop, remove, read, "all"} {
		n := map[outcome]int{}
		for _, op := range t.operations {
			if op.Verb == v || v == "all" {
				n[op.Outcome]++
			}
		}
		printf("%s\t%d\t%d\t%d\t%d\t%d\t%d\n", v, n[done], n[recorded], n[absent]+n[present]+n[started]+n[notStarted], n[failed], n[unknown], n[stale])
	}
	_ = table.Flush()
	return text.String()
}
