package job

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// countdown is work that a volume has for as long as its Capacity is above 0.
type countdown struct{ OnVolumes }

func (countdown) Name() state.JobKind { return "countdown" }
func (countdown) Unit() string        { return "steps" }

func (k countdown) Work(snap *store.Snapshot, s Subject) Work {
	if v, _ := k.Volume(snap, s); v.Capacity > 0 {
		return Work{Phase: UnderWay, Left: int(v.Capacity)}
	}
	return Work{}
}

func (countdown) Describe(context.Context, *store.Snapshot, bool, []Subject) []Status { return nil }

type pool struct {
	Tracker
	snap *store.Snapshot
	now  time.Time
}

func newPool(format int) *pool {
	return &pool{Tracker: Tracker{countdown{}}, snap: store.NewSnapshot(state.Pool{Format: format}), now: time.Unix(1e9, 0)}
}

func (p *pool) commit(plan func(*store.Change)) *store.Change {
	c := store.NewChange(p.snap)
	plan(c)
	p.now = p.now.Add(time.Second)
	p.Track(c, p.now)
	p.snap = c.Snapshot
	return c
}

func volume(name string, left int) state.Volume {
	return state.Volume{ID: uuid.NewSHA1(uuid.Nil, []byte(name)), Name: name, Capacity: uint64(left)}
}

func (p *pool) leave(name string, left int) *store.Change {
	return p.commit(func(c *store.Change) { c.Put(volume(name, left)) })
}

func (p *pool) setPaused(id uuid.UUID, paused bool) (err error) {
	p.commit(func(c *store.Change) { err = p.SetPaused(c, id, paused, p.now) })
	return err
}

func (p *pool) only(t *testing.T) state.Job {
	t.Helper()
	jobs := p.List(p.snap, p.now)
	require.Len(t, jobs, 1)
	return jobs[0]
}

func TestAJobBeginsAdvancesAndEndsInTheCommitsOfItsWork(t *testing.T) {
	p := newPool(state.JobFormat)
	p.leave("a", 0)
	require.Empty(t, p.snap.Jobs())

	p.leave("a", 3)
	begun := p.only(t)
	require.Equal(t, state.Job{ID: begun.ID, Kind: "countdown", Subject: volume("a", 0).ID, Target: "a", Started: p.now, Total: 3}, begun)
	require.Len(t, p.leave("a", 3).Records(), 1, "a change that is no progress writes no job")

	p.leave("a", 1)
	p.leave("a", 4)
	begun.Done, begun.Total = 2, 6
	require.Equal(t, []state.Job{begun}, p.snap.Jobs())

	p.leave("a", 0)
	begun.Done, begun.Ended = 6, p.now
	require.Equal(t, []state.Job{begun}, p.snap.Jobs())

	p.leave("a", 1)
	jobs := p.List(p.snap, p.now)
	require.Len(t, jobs, 2)
	require.Equal(t, begun, jobs[0])
	require.True(t, jobs[1].Open())
}

func TestAJobFailsWithItsVolumeEvenIfAnotherTakesTheName(t *testing.T) {
	p := newPool(state.JobFormat)
	p.leave("a", 3)
	p.commit(func(c *store.Change) { c.Put(state.Volume{ID: uuid.New(), Name: "a"}) })
	require.Equal(t, Failure("the volume was deleted"), p.only(t).Outcome)
	require.Zero(t, p.only(t).Done)
}

func TestAPauseLastsUntilAResumeOrTheEndOfTheJob(t *testing.T) {
	p := newPool(state.JobFormat)
	p.leave("a", 3)
	job := p.only(t)
	paused := func() bool { return p.snap.Paused(job.Kind, job.Subject) }
	for _, want := range []bool{true, true, false, false, true} {
		require.NoError(t, p.setPaused(job.ID, want))
		p.leave("a", 2)
		require.Equal(t, want, paused())
	}
	p.leave("a", 0)
	require.ErrorIs(t, p.setPaused(job.ID, true), ErrEnded)
	require.ErrorIs(t, p.setPaused(uuid.New(), true), ErrNotFound)
	p.leave("a", 3)
	require.False(t, paused(), "the next job begins unpaused")
}

func TestAnOlderFormatStoresNoJobAndItsWorkKeepsItsIDThroughTheRise(t *testing.T) {
	p := newPool(state.FirstFormat)
	p.leave("a", 3)
	id := p.only(t).ID
	var refusal *store.FormatError
	require.ErrorAs(t, p.setPaused(id, true), &refusal)
	require.Empty(t, p.snap.Jobs())

	p.commit(func(c *store.Change) { c.Put(state.Pool{Format: state.JobFormat}) })
	p.leave("a", 0)
	require.Equal(t, id, p.only(t).ID)
	require.False(t, p.only(t).Open())
}

func TestWorkThatEndedOutsideACommitIsShownAsDoneAndPassesOnNoPause(t *testing.T) {
	p := newPool(state.JobFormat)
	p.leave("a", 3)
	job := p.only(t)
	require.NoError(t, p.setPaused(job.ID, true))
	untracked := store.NewChange(p.snap)
	untracked.Put(volume("a", 0))
	p.snap = untracked.Snapshot
	require.False(t, p.only(t).Open())

	p.leave("a", 1)
	require.False(t, p.snap.Paused(job.Kind, job.Subject))
	require.Len(t, p.snap.Jobs(), 2)
}

func TestEndedJobsGoAfterADayOrOnceManyHaveEnded(t *testing.T) {
	p := newPool(state.JobFormat)
	p.leave("open", 1)
	for i := range keepMost + 5 {
		p.leave(fmt.Sprint(i), 1)
		p.leave(fmt.Sprint(i), 0)
	}
	jobs := p.List(p.snap, p.now)
	require.Len(t, jobs, keepMost+1)
	require.Equal(t, "5", jobs[1].Target)

	p.now = p.now.Add(keepFor + time.Second)
	require.Equal(t, "open", p.only(t).Target)
	p.leave("open", 0)
	require.Len(t, p.snap.Jobs(), keepMost+1-expireMost)
}

func TestTheOpenRecordsAreExactlyTheWorkUnderWay(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 2)), newPool(state.JobFormat)
	for range 1000 {
		p.commit(func(c *store.Change) {
			for range 1 + random.IntN(3) {
				if v := volume(fmt.Sprint(random.IntN(4)), random.IntN(4)); random.IntN(5) == 0 {
					c.Delete(v)
				} else {
					c.Put(v)
				}
			}
		})
		want, got := map[string]int{}, map[string]int{}
		for _, v := range p.snap.Volumes() {
			if v.Capacity > 0 {
				want[v.Name] = int(v.Capacity)
			}
		}
		for _, job := range slices.DeleteFunc(p.snap.Jobs(), func(job state.Job) bool { return !job.Open() }) {
			require.NotContains(t, got, job.Target)
			got[job.Target] = job.Total - job.Done
		}
		require.Equal(t, want, got)
	}
}
