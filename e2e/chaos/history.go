package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
)

type verb string

const (
	create verb = "create"
	start  verb = "start"
	set    verb = "set"
	// grow and widen are expansions: by larger bricks, and to two subvolumes.
	grow    verb = "grow"
	widen   verb = "widen"
	replace verb = "replace-brick"
	stop    verb = "stop"
	remove  verb = "delete"
	read    verb = "read"
)

// outcome is what an answer says of its request.
type outcome string

const (
	done outcome = "done"
	// recorded is a failure that says that the change was made all the same.
	recorded outcome = "recorded"
	// unknown may take effect at any later time, or never.
	unknown outcome = "unknown"
	// failed changed nothing, and says nothing of the volume.
	failed outcome = "failed"
	stale  outcome = "stale"

	// These changed nothing, because of the state that they name.
	absent     outcome = "absent"
	present    outcome = "present"
	started    outcome = "started"
	notStarted outcome = "not started"
)

const (
	// tagKey is the key of the metadata that tells which create made a volume.
	tagKey = "tag"
	// optionKey is the option that the workers set, each time to a new value.
	optionKey = "protocol/client.frame-timeout"
)

// operation is one request about one volume, and its answer.
type operation struct {
	Worker int    `json:"worker"`
	Via    string `json:"via"`
	Verb   verb   `json:"verb"`
	Volume string `json:"volume"`
	// Value is a create's tag or a set's value. No two are the same.
	Value string `json:"value,omitempty"`
	// Size is a create's capacity or an expansion's increase.
	Size uint64 `json:"size,omitempty"`
	// Brick is the brick to replace.
	Brick uuid.UUID `json:"brick,omitzero"`

	Call    time.Duration `json:"call"`
	Return  time.Duration `json:"return"`
	Outcome outcome       `json:"outcome"`
	Error   string        `json:"error,omitempty"`
	// Saw is the volume as the answer showed it, if it did.
	Saw *view `json:"saw,omitempty"`
}

// view is the part of a volume that requests decide.
type view struct {
	ID       uuid.UUID       `json:"id"`
	Tag      string          `json:"tag"`
	State    api.VolumeState `json:"state"`
	Option   string          `json:"option"`
	Capacity uint64          `json:"capacity"`
	Subvols  int             `json:"subvols"`
	Bricks   []uuid.UUID     `json:"bricks"`
}

func viewOf(v api.Volume) *view {
	seen := &view{ID: v.ID, Tag: v.Metadata[tagKey], State: v.State, Option: v.Options[optionKey], Capacity: v.Capacity, Subvols: len(v.Subvols)}
	for _, subvol := range v.Subvols {
		for _, brick := range subvol.Bricks {
			// A postponed replacement still holds. Health has a reason until it
			// is made, and a run ends only when there is none.
			if !slices.Contains(subvol.PostponedBricks, brick.ID) {
				seen.Bricks = append(seen.Bricks, brick.ID)
			}
		}
	}
	return seen
}

// outcomeOf takes each answer at its word. A failure of a change that does not
// say what became of it is unknown.
func outcomeOf(v verb, err error) outcome {
	if err == nil {
		return done
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
	}
	_, unsent := errors.AsType[*client.UnreachableError](err)
	switch status := client.StatusOf(err); {
	case status == http.StatusNotFound && says("volume not found"):
		return absent
	case v == read || unsent:
		return failed
	case status == 0 || says("outcome is unknown"):
		return unknown
	case says("volume already exists"):
		return present
	case says("volume already started", "stop it before deleting it"):
		return started
	case says(api.MessageVolumeAlreadyStopped):
		return notStarted
	case says("It stays started", "the change is recorded"):
		return recorded
	case status < http.StatusInternalServerError,
		says("Nothing was changed", "was not created", "was not expanded", "store has no quorum"):
		return failed
	}
	return unknown
}

// history is all that the runner asked and did. It is safe for concurrent use.
type history struct {
	began time.Time

	mu         sync.Mutex
	operations []operation
	notes      []string
}

func newHistory() *history { return &history{began: time.Now()} }

func (h *history) now() time.Duration { return time.Since(h.began) }

func (h *history) add(op operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
}

func (h *history) all() []operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.operations)
}

// note gives the time both as the daemons' logs do and as the operations do.
func (h *history) note(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notes = append(h.notes, fmt.Sprintf("%s %8.3fs %s\n", time.Now().UTC().Format("15:04:05.000"), h.now().Seconds(), fmt.Sprintf(format, args...)))
}

// save writes history.jsonl and faults.log.
func (h *history) save(dir string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines bytes.Buffer
	for _, op := range h.operations {
		if err := json.NewEncoder(&lines).Encode(op); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "history.jsonl"), lines.Bytes(), 0o644),
		os.WriteFile(filepath.Join(dir, "faults.log"), []byte(strings.Join(h.notes, "")), 0o644))
}
