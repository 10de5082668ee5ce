package rebuild_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// falsified is Next with one input changed. It leaves the true view as it is.
func falsified(change func(*rebuild.View)) decider {
	return func(v rebuild.View, now time.Time) rebuild.Action {
		v.Rounds = slices.Clone(v.Rounds)
		change(&v)
		return rebuild.Next(v, now)
	}
}

// misheard is Next with each peer's answers changed.
func misheard(change func(*rebuild.Answer)) decider {
	return falsified(func(v *rebuild.View) {
		for i, round := range v.Rounds {
			v.Rounds[i].Answers = rebuild.Answers{}
			for peer, answer := range round.Answers {
				answer.Bricks = maps.Clone(answer.Bricks)
				change(&answer)
				v.Rounds[i].Answers[peer] = answer
			}
		}
	})
}

// misread is Next with each brick's reports changed.
func misread(change func(*wire.BrickReport)) decider {
	return misheard(func(answer *rebuild.Answer) {
		for id, report := range answer.Bricks {
			change(&report)
			answer.Bricks[id] = report
		}
	})
}

func requireFinding(t *testing.T, s search, next decider, want string) {
	err := s.explore(next)
	require.Error(t, err, "the search found nothing wrong")
	finding, _, _ := strings.Cut(err.Error(), "\n")
	require.Contains(t, finding, want, err)
	t.Logf("%d states: %v", len(s.states), err)
}

const (
	lastCopy = "the last good copy"
	notWhole = "a brick lacks a write"
	unblamed = "an empty brick starts"
	endless  = "never ends"
)

// Each case hides from Next the fact on which one guard rests.
func TestSearchCatchesARebuildWithoutAGuard(t *testing.T) {
	for name, c := range map[string]struct {
		shape  shape
		faults int
		next   decider
		want   string
	}{
		"overlooks earlier volfiles": {replica3(), 1, misread(func(r *wire.BrickReport) { r.Findings.Outdated = nil }), unblamed},
		"takes a silent peer's brick for stopped": {replica3(), 1, misheard(func(a *rebuild.Answer) {
			if a.Bricks == nil {
				a.Err = nil
			}
		}), unblamed},
		"does not read the marks back":   {replica3(), 1, misread(func(r *wire.BrickReport) { r.Findings.Marked = true }), unblamed},
		"never finds the marks":          {replica3(), 0, misread(func(r *wire.BrickReport) { r.Findings.Marked = false }), endless},
		"examines the survivors once":    {dispersed(), 1, falsified(func(v *rebuild.View) { v.Seen.Moves = nil }), endless},
		"overlooks the survivors' blame": {arbiter(), 1, misread(func(r *wire.BrickReport) { r.Blames = nil }), endless},
		"does not compare fragments":     {dispersed(), 1, misread(func(r *wire.BrickReport) { r.Findings.Versions = nil }), endless},
		"overlooks the backlogs":         {replica3(), 1, misread(func(r *wire.BrickReport) { r.HealBacklog = 0 }), notWhole},
		"trusts one look at the backlogs": {
			replica2(), 1, falsified(func(v *rebuild.View) { v.EmptySince = time.Unix(1, 0) }), notWhole,
		},
		"does not wait for the relisting": {widened(), 0, misread(func(r *wire.BrickReport) { r.Findings.Relisted = true }), notWhole},
		"overlooks reboots":               {replica3(), 1, misheard(func(a *rebuild.Answer) { a.Boot = uuid.Nil }), notWhole},
		"does not flush": {replica3(), 1, func(v rebuild.View, now time.Time) rebuild.Action {
			action := rebuild.Next(v, now)
			action.Query.Probe.Flush = false
			return action
		}, notWhole},
	} {
		t.Run(name, func(t *testing.T) {
			requireFinding(t, search{shape: c.shape, bounds: bounds{writes: 2, faults: c.faults, replacements: 1}}, c.next, c.want)
		})
	}
}

// It takes a move that was taken back to leave a client with the old brick alone.
func TestSearchCatchesAMoveThatIsFinalWhileTheOldOneOfTwoReplicasServes(t *testing.T) {
	next := falsified(func(v *rebuild.View) {
		for i, round := range v.Rounds {
			v.Rounds[i].Answers = maps.Clone(round.Answers)
			for _, m := range v.Seen.Tentative() {
				answer := round.Answers[m.From.PeerID]
				if report, found := answer.Bricks[m.From.ID]; found {
					report.Online, answer.Bricks = false, maps.Clone(answer.Bricks)
					answer.Bricks[m.From.ID] = report
					v.Rounds[i].Answers[m.From.PeerID] = answer
				}
			}
		}
	})
	requireFinding(t, search{shape: replica2(), bounds: bounds{writes: 1, faults: 1, replacements: 2}}, next, lastCopy)
}

// A limit that is mended fails here. The search should then always admit it.
func TestSearchFindsTheKnownLimits(t *testing.T) {
	for name, c := range map[string]struct {
		search search
		want   string
	}{
		"a brief visit":                {search{shape: widened(), bounds: bounds{1, 1, 1}, limits: limits{briefVisit: true}}, notWhole},
		"a late visit":                 {search{shape: widened(), bounds: bounds{1, 1, 1}, limits: limits{lateVisit: true}}, notWhole},
		"a heal from the old fragment": {search{shape: dispersed(), bounds: bounds{1, 3, 1}}, lastCopy},
		"a write after two power cuts": {search{shape: arbiter(), bounds: bounds{1, 2, 1}, limits: limits{emptyAfterCut: true}}, lastCopy},
	} {
		t.Run(name, func(t *testing.T) { requireFinding(t, c.search, rebuild.Next, c.want) })
	}
}
