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

// imageCache knows a device's images and drafts, whoever made them. It looks again
// only at the files that the kernel reports as changed, so a new brick costs the
// same beside a thousand others. Where the kernel cannot vouch for that, it
// reads the whole directory. The zero value is ready to use.
type imageCache struct {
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
func (c *imageCache) taken(d directory) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.catchUp(d); err != nil {
		return 0, err
	}
	for name := range c.stale {
		if err := c.measure(d, name); err != nil {
			return 0, err
		}
	}
	// A map that was once large stays slow to go through.
	c.stale = map[string]bool{}
	return c.sum, nil
}

// namesOf lists a brick's files, and perhaps some that have gone.
func (c *imageCache) namesOf(d directory, brick uuid.UUID) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.catchUp(d)
	return slices.Collect(maps.Keys(c.sizes[brick])), err
}

// catchUp marks as stale every file that has changed since the last call.
func (c *imageCache) catchUp(d directory) error {
	if c.follow(d) {
		return nil
	}
	// The watch comes first, so that nothing falls between it and the listing.
	c.watch = newWatch(d.File)
	c.sizes, c.sum, c.stale = map[uuid.UUID]map[string]uint64{}, 0, map[string]bool{}
	entries, err := os.ReadDir(d.Name())
	if err != nil {
		c.unwatch()
		return fmt.Errorf("list images: %w", err)
	}
	for _, entry := range entries {
		c.markStale(entry.Name())
	}
	c.follow(d) // A listing can miss a draft that is renamed meanwhile.
	return nil
}

// follow takes in what the watch has seen, and reports whether that is all.
func (c *imageCache) follow(d directory) bool {
	if c.watch == nil {
		return false
	}
	names, complete := c.watch.changes(d.File)
	for _, name := range names {
		c.markStale(name)
	}
	if !complete {
		c.unwatch()
	}
	return complete
}

// close gives the watch back. A later use takes another.
func (c *imageCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unwatch()
}

func (c *imageCache) unwatch() {
	if c.watch != nil {
		_ = c.watch.events.Close() // Nothing was written to it.
		c.watch = nil
	}
}

func (c *imageCache) markStale(name string) {
	if brick, _, ok := parseName(name); ok {
		c.setSize(brick, name, c.sizes[brick][name])
		c.stale[name] = true
	}
}

func (c *imageCache) setSize(brick uuid.UUID, name string, size uint64) {
	if c.sizes[brick] == nil {
		c.sizes[brick] = map[string]uint64{}
	}
	c.sum += size - c.sizes[brick][name]
	c.sizes[brick][name] = size
}

func (c *imageCache) measure(d directory, name string) error {
	brick, ready, _ := parseName(name)
	info, err := os.Lstat(filepath.Join(d.Name(), name))
	if err == nil {
		c.setSize(brick, name, storage.Units(uint64(info.Size()), ExtentSize)*ExtentSize)
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list images: %w", err)
	}
	c.sum -= c.sizes[brick][name]
	delete(c.sizes[brick], name)
	if len(c.sizes[brick]) == 0 {
		delete(c.sizes, brick)
	}
	if ready {
		return nil
	}
	// The draft may have been finished a moment ago.
	return c.measure(d, brick.String()+imageSuffix)
}
