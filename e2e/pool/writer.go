package pool

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// writerPause keeps a writer from filling a small volume or the processors.
const writerPause = 100 * time.Millisecond

// Writer writes and syncs small files in the background, one after another.
type Writer struct {
	t T
	// finish stops the writer once its current write has returned.
	finish func()

	mu     sync.Mutex
	acked  Files
	failed []error
}

// StartWriter starts a Writer, and returns once its first writes are done.
func (m *Mount) StartWriter(seed uint64) *Writer {
	m.node.t.Helper()
	return m.startWriter(newSource(seed))
}

// StartRovingWriter is StartWriter with a new directory every few seconds. A
// dispersed volume can heal under it, since no directory changes without a pause.
func (m *Mount) StartRovingWriter(seed uint64) *Writer {
	m.node.t.Helper()
	files := newSource(seed)
	files.perDir = 20
	return m.startWriter(files)
}

// StartSlowWriter is StartRovingWriter at a pace that lets many run side by
// side. It returns at once.
func (m *Mount) StartSlowWriter(seed uint64) *Writer {
	files := newSource(seed)
	files.perDir = 5
	return m.launchWriter(files, 7*writerPause)
}

func (m *Mount) startWriter(files *source) *Writer {
	m.node.t.Helper()
	w := m.launchWriter(files, writerPause)
	w.AwaitProgress()
	return w
}

func (m *Mount) launchWriter(files *source, pause time.Duration) *Writer {
	t := m.node.t
	running, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	w := &Writer{t: t, acked: Files{}, finish: func() { stop(); wg.Wait() }}
	t.Cleanup(w.finish)
	wg.Go(func() {
		for {
			w.record(files.writeNext(t.Context(), m.node, m.Dir, 8<<10))
			select {
			case <-running.Done():
				return
			case <-time.After(pause):
			}
		}
	})
	return w
}

func (w *Writer) record(name, sum string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.failed = append(w.failed, err)
		return
	}
	w.acked[name] = sum
}

// Results returns the files whose fsync has succeeded so far, and the errors of
// the other writes.
func (w *Writer) Results() (Files, []error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acked.With(nil), append([]error(nil), w.failed...)
}

// AwaitProgress waits for several writes that began after the call to succeed.
func (w *Writer) AwaitProgress() {
	w.t.Helper()
	const more = 5
	before, _ := w.Results()
	Eventually(w.t, "the writer gets on", func(context.Context) error {
		if acked, failed := w.Results(); len(acked) < len(before)+more {
			return fmt.Errorf("%d more writes succeeded; the last failure is %v", len(acked)-len(before), failed[max(0, len(failed)-1):])
		}
		return nil
	})
}

// Stop ends the writer, requires that no write failed, and returns the files.
func (w *Writer) Stop() Files {
	w.t.Helper()
	w.finish()
	acked, failed := w.Results()
	require.Empty(w.t, failed, "writes failed")
	return acked
}
