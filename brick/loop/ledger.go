package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
)

// ledger knows a device's images and drafts, whoever made them. It looks again
// only at the files that the kernel reports as changed, so a new brick costs the
// same beside a thousand others. Where the kernel cannot vouch for that, it
// reads the whole directory. The zero value is ready to use.
type ledger struct {
	mu sync.Mutex
	// watch is nil if the next use must read the whole directory.
	watch *watch
	// sizes holds each brick's files by name, and sum is their total.
	sizes map[uuid.UUID]map[string]uint64
	sum   uint64
	// stale names the files in sizes that may have changed or gone.
	stale map[string]bool
}

// taken is the sum of the sizes of the images and drafts.
func (l *ledger) taken(d directory) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.catchUp(d); err != nil {
		return 0, err
	}
	for name := range l.stale {
		if err := l.measure(d, name); err != nil {
			return 0, err
		}
	}
	// A map that was once large stays slow to go through.
	l.stale = map[string]bool{}
	return l.sum, nil
}

// namesOf lists a brick's files, and perhaps some that have gone.
func (l *ledger) namesOf(d directory, brick uuid.UUID) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.catchUp(d)
	return slices.Collect(maps.Keys(l.sizes[brick])), err
}

// catchUp marks as stale every file that has changed since the last call.
func (l *ledger) catchUp(d directory) error {
	if l.follow(d) {
		return nil
	}
	// The watch comes first, so that nothing falls between it and the listing.
	l.watch = newWatch(d.File)
	l.sizes, l.sum, l.stale = map[uuid.UUID]map[string]uint64{}, 0, map[string]bool{}
	entries, err := os.ReadDir(d.Name())
	if err != nil {
		l.unwatch()
		return fmt.Errorf("list images: %w", err)
	}
	for _, entry := range entries {
		l.doubt(entry.Name())
	}
	l.follow(d) // A listing can miss a draft that is renamed meanwhile.
	return nil
}

// follow takes in what the watch has seen, and reports whether that is all.
func (l *ledger) follow(d directory) bool {
	if l.watch == nil {
		return false
	}
	names, complete := l.watch.changes(d.File)
	for _, name := range names {
		l.doubt(name)
	}
	if !complete {
		l.unwatch()
	}
	return complete
}

// close gives the watch back. A later use takes another.
func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwatch()
}

func (l *ledger) unwatch() {
	if l.watch != nil {
		_ = l.watch.events.Close() // Nothing was written to it.
		l.watch = nil
	}
}

func (l *ledger) doubt(name string) {
	if brick, _, ok := parseName(name); ok {
		l.enter(brick, name, l.sizes[brick][name])
		l.stale[name] = true
	}
}

func (l *ledger) enter(brick uuid.UUID, name string, size uint64) {
	if l.sizes[brick] == nil {
		l.sizes[brick] = map[string]uint64{}
	}
	l.sum += size - l.sizes[brick][name]
	l.sizes[brick][name] = size
}

func (l *ledger) measure(d directory, name string) error {
	brick, ready, _ := parseName(name)
	info, err := os.Lstat(filepath.Join(d.Name(), name))
	if err == nil {
		l.enter(brick, name, storage.Units(uint64(info.Size()), ExtentSize)*ExtentSize)
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list images: %w", err)
	}
	l.sum -= l.sizes[brick][name]
	if delete(l.sizes[brick], name); len(l.sizes[brick]) == 0 {
		delete(l.sizes, brick)
	}
	if ready {
		return nil
	}
	// The draft may have been finished a moment ago.
	return l.measure(d, brick.String()+imageSuffix)
}
