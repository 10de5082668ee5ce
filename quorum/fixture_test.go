package quorum

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// refusal checks that err mentions want, or is nil if want is empty.
func refusal(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got refusal %v, want %q", err, want)
	}
}

// at is the time so many seconds after the start of a test.
func at(seconds float64) time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func usualTiming() Timing {
	return Timing{Lease: 5 * time.Second, UnknownGrace: time.Minute, NotReadyGrace: 5 * time.Minute}
}

// cluster builds a store that answers from words such as "a b:dead,leaving
// c:spare,@east". A peer is a healthy voter but for its traits. The first leads.
func cluster(desired int, peers string) Cluster {
	c := Cluster{Desired: desired, Answers: true}
	for i, word := range strings.Fields(peers) {
		id, list, _ := strings.Cut(word, ":")
		traits := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		s := Seat{ID: id, Verdict: working.verdict(), Healthy: true, Leader: i == 0}
		for _, trait := range traits {
			give(&s, trait)
		}
		switch {
		case slices.Contains(traits, "spare"):
			c.Spares = append(c.Spares, Spare{ID: id, Zone: s.Zone})
		case slices.Contains(traits, "vacated"):
			c.Vacated = append(c.Vacated, id)
		default:
			c.Seats = append(c.Seats, s)
		}
	}
	return c
}

func give(s *Seat, trait string) {
	switch trait {
	case "spare", "vacated":
	case "frozen":
		s.Healthy = false
	case "silent":
		s.Healthy, s.Verdict = false, silent.verdict()
	case "refused":
		s.Healthy, s.Verdict = false, refused.verdict()
	case "dead":
		s.Healthy, s.Verdict = false, overdue.verdict()
	case "returned":
		s.Verdict = overdue.verdict()
	case "wiped":
		s.Healthy, s.Verdict, s.DataLost = false, wiped.verdict(), true
	case "learner":
		s.Learner = true
	case "starting":
		s.Learner, s.Healthy = true, false
	case "leaving":
		s.Leaving = true
	case "stray":
		s.Stray = true
	case "moved":
		s.Moved = true
	default:
		zone, ok := strings.CutPrefix(trait, "@")
		if !ok {
			panic("unknown trait " + trait)
		}
		s.Zone = zone
	}
}

// mute is a cluster whose store does not answer.
func mute(desired int, peers string) Cluster {
	c := cluster(desired, peers)
	c.Answers = false
	return c
}

// carryOut changes the cluster as its step says.
func carryOut(c *Cluster, step Step) {
	i := slices.IndexFunc(c.Seats, func(s Seat) bool { return s.ID == step.ID })
	switch step.Verb {
	case DropRecord:
		c.Vacated = slices.DeleteFunc(c.Vacated, func(id string) bool { return id == step.ID })
	case UpdateAddress:
		c.Seats[i].Moved = false
	case AddLearner:
		j := slices.IndexFunc(c.Spares, func(s Spare) bool { return s.ID == step.ID })
		c.Seats = append(c.Seats, Seat{ID: step.ID, Zone: c.Spares[j].Zone, Verdict: working.verdict(), Learner: true})
		c.Spares = slices.Delete(c.Spares, j, j+1)
	case Promote:
		c.Seats[i].Learner = false
	case HandOver:
		for j := range c.Seats {
			c.Seats[j].Leader = j == i
		}
	case Remove:
		if s := c.Seats[i]; (s.Healthy || s.DataLost) && !s.Leaving && !s.Stray {
			c.Spares = append(c.Spares, Spare{ID: s.ID, Zone: s.Zone})
		}
		c.Seats = slices.Delete(c.Seats, i, i+1)
	}
}

// play takes steps until there are none, and tells them. A learner starts
// only once the engine has nothing else to do.
func play(c Cluster) string {
	var story []string
	for range 30 {
		step := c.Next()
		if step.Verb != Wait && step.Verb != AwaitRecovery {
			story = append(story, fmt.Sprintf("%s %s", step.Verb, step.ID))
			carryOut(&c, step)
			continue
		}
		i := slices.IndexFunc(c.Seats, func(s Seat) bool { return s.Learner && !s.Healthy })
		if i < 0 {
			return strings.Join(story, ", ")
		}
		c.Seats[i].Healthy = true
	}
	return "no end: " + strings.Join(story, ", ")
}

// story is a cluster and all the steps that follow from it.
type story struct {
	desired      int
	peers, steps string
}

func tell(t *testing.T, stories []story) {
	t.Helper()
	for _, s := range stories {
		if got := play(cluster(s.desired, s.peers)); got != s.steps {
			t.Errorf("wanting %d of %q\n got: %s\nwant: %s", s.desired, s.peers, got, s.steps)
		}
	}
}
