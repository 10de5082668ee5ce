package quorum

import (
	"slices"
	"strings"
	"testing"
)

// Each case hides from the engine the fact on which one guard rests.
func TestSearchCatchesAnEngineWithoutAGuard(t *testing.T) {
	seats := func(change func(*Seat)) func(*Cluster) {
		return func(c *Cluster) {
			for i := range c.Seats {
				change(&c.Seats[i])
			}
		}
	}
	for _, tc := range []struct {
		name  string
		blind func(*Cluster)
		want  string
	}{
		{"trusts heartbeats", seats(func(s *Seat) { s.Healthy = s.Healthy || !s.Learner && s.Status == Ready }), "etcd refuses the addition"},
		{"overlooks failed voters", func(c *Cluster) {
			if c.Answers {
				c.Seats = slices.DeleteFunc(c.Seats, func(s Seat) bool { return !s.Learner && !s.Healthy })
			}
		}, "rests at the wrong size"},
		{"gives no grace", func(c *Cluster) { seats(func(s *Seat) { s.Overdue = s.Overdue || c.Answers })(c) }, "within its grace"},
		{"never gives up", func(c *Cluster) { seats(func(s *Seat) { s.Overdue = s.Overdue && !c.Answers })(c) }, "rests"},
		{"counts on a spare that is not there", func(c *Cluster) {
			hopeful := *c
			hopeful.Spares = append(slices.Clone(c.Spares), Spare{ID: "z"})
			if hopeful.Next().Verb == Remove {
				*c = hopeful
			}
		}, "nobody to take it"},
		{"does not know the leader", seats(func(s *Seat) { s.Leader = false }), "removes the leader"},
		{"does not wait for a learner", seats(func(s *Seat) {
			s.Healthy = s.Healthy || s.Learner && s.Status == Ready
		}), "etcd refuses the promotion"},
		{"waits for a dead learner", seats(func(s *Seat) {
			if s.Learner {
				s.Status = Ready
			}
		}), "learner of no use"},
		{"has no patience with a learner", seats(func(s *Seat) {
			if s.Learner {
				s.Status = Unknown
			}
		}), "loops"},
		{"overlooks lost data", func(c *Cluster) { seats(func(s *Seat) { s.DataLost = s.DataLost && !c.Answers })(c) }, "rests"},
		{"looks for no successor", func(c *Cluster) {
			if slices.ContainsFunc(c.Seats, func(s Seat) bool { return s.Leaving }) && len(c.voters()) > 2 {
				c.Spares = nil
			}
		}, "before its successor"},
		{"grows from one voter to two", func(c *Cluster) {
			if c.Desired == 3 && len(c.voters()) == 1 && !c.voters()[0].Leaving && len(c.Seats)+len(c.Spares) == 2 {
				c.Seats = append(c.Seats, Seat{ID: "z", Learner: true, Healthy: true})
			}
		}, "coming from one"},
		{"acts without quorum", func(c *Cluster) {
			if !c.Answers {
				c.Answers = true
				seats(func(s *Seat) { s.Healthy = s.Status == Ready })(c)
			}
		}, "without quorum"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, err := explore(func(c Cluster) Step {
				tc.blind(&c)
				return c.Next()
			})
			if err == nil {
				t.Fatal("the search found nothing wrong")
			}
			finding, _, _ := strings.Cut(err.Error(), "\n")
			if !strings.Contains(finding, tc.want) {
				t.Fatalf("want a finding with %q, got: %s", tc.want, finding)
			}
			t.Logf("depth %d, %d states: %s", s.depth, len(s.parent), finding)
		})
	}
}
