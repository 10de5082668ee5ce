package scrub

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// indexPoll spaces the looks at a replica that has a backlog. No event tells of
// another change to a file that is in the index already.
const indexPoll = 500 * time.Millisecond

// indexWatch records the blames of running replicas as soon as GlusterFS fails to.
// A brick that was only cut off is healed the moment that it can be reached again,
// with no start that could wait for them. Replicas on XFS need no watch. It also
// serves holdIndexed.
type indexWatch struct {
	env
	replicas *Replicas
	full     *fullBricks
	bricks   *status.Controller
	watcher  *fsnotify.Watcher

	mu sync.Mutex
	// indices has each watched brick by the path of its index.
	indices map[string]uuid.UUID
	paths   map[uuid.UUID]string
}

func newIndexWatch(e env, replicas *Replicas, full *fullBricks) (*indexWatch, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch the bricks' heal indices: %w; raise fs.inotify.max_user_instances", err)
	}
	w := &indexWatch{env: e, replicas: replicas, full: full, watcher: watcher, indices: map[string]uuid.UUID{}, paths: map[uuid.UUID]string{}}
	w.bricks = e.local.NewController("heal-index", w.look)
	return w, nil
}

func (w *indexWatch) close() { _ = w.watcher.Close() }

// review is due when a brick has started or stopped.
func (w *indexWatch) review(id uuid.UUID) { w.bricks.Wake(id, controller.Serving) }

func (w *indexWatch) run(ctx context.Context) {
	var looking sync.WaitGroup
	defer looking.Wait()
	looking.Go(func() { w.bricks.Run(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.watcher.Events:
			w.mu.Lock()
			if id, ok := w.indices[filepath.Dir(event.Name)]; ok && event.Has(fsnotify.Create) {
				w.review(id)
			}
			w.mu.Unlock()
		case <-w.watcher.Errors: //nolint:errcheck // Whatever the error, events were lost.
			w.mu.Lock()
			for id := range w.paths {
				w.review(id)
			}
			w.mu.Unlock()
		}
	}
}

func (w *indexWatch) look(ctx context.Context, id uuid.UUID) time.Duration {
	brick := w.record(ctx, id)
	if brick == "" {
		w.forget(id)
		return 0
	}
	index := ondisk.XattropPath(brick)
	w.mu.Lock()
	w.indices[index], w.paths[id] = id, index
	w.mu.Unlock()
	// The index is read once the watch is in place, so no entry comes unseen.
	if w.watcher.Add(index) != nil {
		return indexPoll
	}
	if backlog, err := healindex.HasIndexed(ctx, brick); backlog || err != nil {
		return indexPoll
	}
	return 0
}

func (w *indexWatch) forget(id uuid.UUID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if index, ok := w.paths[id]; ok && w.indices[index] == id {
		_ = w.watcher.Remove(index) // An unmount has ended the watch already.
		delete(w.indices, index)
	}
	delete(w.paths, id)
}

// record acts on a brick's index. It returns the brick's directory, or "" if that is not
// to be watched. A plain brick is watched too, since it may become a replica while it runs.
// So is one whose record this daemon has yet to read.
func (w *indexWatch) record(ctx context.Context, id uuid.UUID) string {
	p, holds := w.local.Table.Get(id).Process, w.full.holds.Get(id)
	b, subvol, err := w.mountedReplica(id)
	if p != nil && holds != nil && subvol.Kind == state.Disperse {
		if err := w.full.holdIndexed(ctx, b, subvol, holds); err != nil {
			w.local.LogFor(id, b.VolumeName).WithError(err).Debug("cannot hold heals off files that lack room")
		}
		return b.Path
	}
	if p == nil || subvol.Kind == state.Disperse || !afr.LimitsAttributes(p.Path) {
		return ""
	} else if err != nil {
		return p.Path
	}
	outcome, err := w.replicas.RecordBlames(ctx, b.BrickRef)
	if err != nil || len(outcome.Unrecorded) > 0 {
		w.local.LogFor(id, b.VolumeName).WithError(err).WithField("files", outcome.Unrecorded).Debug("cannot write every blame yet")
	}
	return b.Path
}
