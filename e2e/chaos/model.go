package chaos

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// searchLimit bounds the search for an order of one volume's operations.
const searchLimit = 2 * time.Minute

// model is what one name stands for. The zero value is no volume.
type model struct {
	tag string
	// id is zero until an answer has shown it.
	id       uuid.UUID
	state    api.VolumeState
	option   string
	capacity uint64
	subvols  int
	// replaced holds the ids of the bricks that were replaced, sorted.
	replaced string
	// over is set once all that was answered has taken place.
	over bool
}

// obstacle returns the outcome with which the model refuses a request, or done.
func (m model) obstacle(v verb) outcome {
	switch exists := m.tag != ""; {
	case v == create && exists:
		return present
	case v != create && !exists:
		return absent
	case (v == start || v == remove) && m.state == api.VolumeStarted:
		return started
	case v == stop && m.state != api.VolumeStarted:
		return notStarted
	}
	return done
}

func (m model) after(op operation) model {
	switch op.Verb {
	case create:
		return model{tag: op.Value, state: api.VolumeCreated, capacity: op.Size, subvols: 1}
	case start:
		m.state = api.VolumeStarted
	case stop:
		m.state = api.VolumeStopped
	case set:
		m.option = op.Value
	case grow:
		m.capacity += op.Size
	case widen:
		m.capacity, m.subvols = m.capacity+op.Size, 2
	case replace:
		ids := append(strings.Fields(m.replaced), op.Brick.String())
		slices.Sort(ids)
		m.replaced = strings.Join(ids, " ")
	case remove:
		return model{}
	}
	return m
}

func (m model) shows(v view) bool {
	return m.tag == v.Tag && (m.id == uuid.Nil || m.id == v.ID) &&
		m.state == v.State && m.option == v.Option && m.capacity == v.Capacity && m.subvols == v.Subvols &&
		!slices.ContainsFunc(v.Bricks, func(id uuid.UUID) bool { return strings.Contains(m.replaced, id.String()) })
}

// step reports whether op can come next, and what it leaves. The zero
// operation ends the history.
func (m model) step(op operation) (bool, model) {
	obstacle := m.obstacle(op.Verb)
	switch {
	case op.Verb == "" || m.over:
		// An unknown outcome that changed nothing goes after the end. To let it
		// go anywhere would double the search for each one.
		return true, model{over: true}
	case op.Verb == read && op.Outcome == done:
		shown := obstacle == done && m.shows(*op.Saw)
		m.id = op.Saw.ID
		return shown, m
	case op.Outcome == done, op.Outcome == recorded, op.Outcome == unknown:
		return obstacle == done, m.after(op)
	}
	return obstacle == op.Outcome, m
}

// steps turns the operations on one name into those that the search orders.
func steps(operations []operation) []porcupine.Operation {
	const end = math.MaxInt64 - 1
	all := []porcupine.Operation{{Input: operation{}, Call: end, Return: end}}
	for _, op := range operations {
		step := porcupine.Operation{ClientId: op.Worker, Input: op, Call: int64(op.Call), Return: int64(op.Return)}
		switch {
		// A replacement only narrows what may be seen, so one that may not have
		// happened rules nothing out.
		case op.Outcome == failed, op.Outcome == stale, op.Outcome == unknown && op.Verb == replace:
			continue
		case op.Outcome == unknown:
			step.Return = end
		case op.Saw != nil && op.Verb != read:
			// The answer to a change may show later changes too.
			seen := step
			seen.Input = operation{Verb: read, Outcome: done, Saw: op.Saw}
			all = append(all, seen)
		}
		all = append(all, step)
	}
	return all
}

// checkHistory looks for an order of the operations that explains every answer
// and keeps to the times at which they ran. Where it finds none, it draws the
// longest that it found in a file of dir.
func checkHistory(operations []operation, dir string) error {
	rules := porcupine.Model{
		Init: func() any { return model{} },
		Step: func(state, op, _ any) (bool, any) { return state.(model).step(op.(operation)) },
		DescribeOperation: func(input, _ any) string {
			op := input.(operation)
			return fmt.Sprintf("%s %s via %s: %s %+v", op.Verb, op.Value, op.Via, op.Outcome, op.Saw)
		},
		DescribeState: func(state any) string { return fmt.Sprintf("%+v", state) },
	}
	byName := map[string][]operation{}
	for _, op := range operations {
		byName[op.Volume] = append(byName[op.Volume], op)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		switch result, info := porcupine.CheckOperationsVerbose(rules, steps(byName[name]), searchLimit); result {
		case porcupine.Illegal:
			drawing := filepath.Join(dir, "history-"+name+".html")
			errs = append(errs, fmt.Errorf("the history of %s is not linearizable; see %s", name, drawing), porcupine.VisualizePath(rules, info, drawing))
		case porcupine.Unknown:
			errs = append(errs, fmt.Errorf("found no order for the history of %s within %s", name, searchLimit))
		}
	}
	return errors.Join(errs...)
}
