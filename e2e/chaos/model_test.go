package chaos

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
)

func TestAHistoryPassesOnlyIfSomeOrderExplainsIt(t *testing.T) {
	id, brick := uuid.New(), uuid.New()
	made := operation{Verb: create, Value: "1", Size: 10, Outcome: done}
	op := func(v verb, o outcome) operation {
		return operation{Verb: v, Outcome: o, Value: "2", Size: 5, Brick: brick}
	}
	saw := func(change func(*view)) operation {
		v := view{ID: id, Tag: "1", State: api.VolumeCreated, Capacity: 10, Subvols: 1, Bricks: []uuid.UUID{brick}}
		change(&v)
		return operation{Verb: read, Outcome: done, Saw: &v}
	}
	asMade := saw(func(*view) {})
	running := saw(func(v *view) { v.State = api.VolumeStarted })
	overlapping := asMade
	overlapping.Call = -15

	for name, c := range map[string]struct {
		history []operation
		legal   bool
	}{
		"a create that holds":              {[]operation{made, asMade}, true},
		"a lost create":                    {[]operation{made, op(read, absent)}, false},
		"a stale read of nothing":          {[]operation{made, op(read, stale)}, true},
		"two creates of one name":          {[]operation{made, op(create, done)}, false},
		"a volume that changes its id":     {[]operation{made, asMade, saw(func(v *view) { v.ID = uuid.New() })}, false},
		"a deleted volume that returns":    {[]operation{made, op(remove, done), asMade}, false},
		"a delete of a started volume":     {[]operation{made, op(start, done), op(remove, done)}, false},
		"a refusal for a false reason":     {[]operation{made, op(start, started)}, false},
		"a read behind a start":            {[]operation{made, op(start, done), asMade}, false},
		"a read beside a start":            {[]operation{made, op(start, done), overlapping}, true},
		"an unknown start that lands late": {[]operation{made, op(start, unknown), asMade, running}, true},
		"an unknown start that never does": {[]operation{made, op(start, unknown), asMade}, true},
		"an unknown start that is undone":  {[]operation{made, op(start, unknown), running, asMade}, false},
		"a failed start that lands":        {[]operation{made, op(start, failed), running}, false},
		"a recorded start that is lost":    {[]operation{made, op(start, recorded), asMade}, false},
		"a lost option":                    {[]operation{made, op(set, done), asMade}, false},
		"an unknown expansion, once":       {[]operation{made, op(grow, unknown), saw(func(v *view) { v.Capacity = 15 })}, true},
		"an unknown expansion, twice":      {[]operation{made, op(grow, unknown), saw(func(v *view) { v.Capacity = 20 })}, false},
		"a lost subvolume":                 {[]operation{made, op(widen, done), saw(func(v *view) { v.Capacity = 15 })}, false},
		"a replaced brick that stays":      {[]operation{made, op(replace, done), asMade}, false},
	} {
		for i := range c.history {
			at := time.Duration(10 * i)
			c.history[i].Volume, c.history[i].Call, c.history[i].Return = "v", c.history[i].Call+at, at+5
		}
		if err := checkHistory(c.history, t.TempDir()); c.legal {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, "not linearizable", name)
		}
	}
}

func TestAFailedChangeIsUnknownUnlessItsAnswerSaysMore(t *testing.T) {
	unavailable := func(message string) error {
		return &client.Error{Status: http.StatusServiceUnavailable, Message: message}
	}
	for err, want := range map[error]outcome{
		errors.New("connection reset"): unknown,
		&client.UnreachableError{}:     failed,
		unavailable("something new"):   unknown,
		unavailable("its outcome is unknown (the pool's store has no quorum)"): unknown,
		unavailable("the pool's store has no quorum"):                          failed,
		unavailable("the change is recorded, but the store has no quorum"):     recorded,
	} {
		assert.Equal(t, want, outcomeOf(set, err), err)
	}
}
