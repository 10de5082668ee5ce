package server

import (
	"maps"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

// serverChangeTime is ample for a client to find that its volfile server is silent,
// and to turn to another.
const serverChangeTime = time.Minute

// recentChanges knows which clients' volfiles have changed within serverChangeTime.
// A client that comes from another server may have missed those changes, and no others.
type recentChanges struct {
	mu       sync.Mutex
	all      time.Time
	volfiles map[volfile.ID]time.Time
}

func (r *recentChanges) note(changed map[volfile.ID]bool, everyClient bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if everyClient {
		r.all = now
	}
	maps.DeleteFunc(r.volfiles, func(_ volfile.ID, at time.Time) bool { return now.Sub(at) > serverChangeTime })
	for id := range changed {
		if id.Kind == volfile.KindClient {
			r.volfiles[id] = now
		}
	}
}

func (r *recentChanges) has(id volfile.ID, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return now.Sub(r.all) <= serverChangeTime || now.Sub(r.volfiles[id]) <= serverChangeTime
}
