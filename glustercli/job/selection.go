package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// selection is the jobs that a wait follows.
type selection struct {
	// refs names them. With none, they are all but those that had ended by the first update.
	refs []string

	// jobs has each as it was last listed.
	jobs []api.Job
	// missing has those that left the list before they had ended.
	missing map[uuid.UUID]bool
	// ignored has the others of the first update, and is nil until then.
	ignored map[uuid.UUID]bool
}

// update takes in the pool's list of jobs. Only the first update looks names up,
// because a name can come to mean another job.
func (s *selection) update(all []api.Job) error {
	if s.ignored == nil {
		return s.choose(all)
	}
	s.missing = map[uuid.UUID]bool{}
	for i, j := range s.jobs {
		if now := index(all, j.ID); now >= 0 {
			s.jobs[i] = all[now]
		} else if !j.State.Ended() {
			s.missing[j.ID] = true
		}
	}
	if len(s.refs) == 0 {
		s.add(filter(all, func(j api.Job) bool { return !s.ignored[j.ID] })...)
	}
	return nil
}

func (s *selection) choose(all []api.Job) error {
	if len(s.refs) == 0 {
		s.add(unended(all)...)
	}
	for _, ref := range s.refs {
		ref = strings.TrimSpace(ref)
		if jobs := named(all, ref); len(jobs) > 1 && strings.EqualFold(jobs[0].Target, ref) {
			s.add(jobs...)
			continue
		}
		j, err := find(all, ref)
		if err != nil {
			return err
		}
		s.add(j)
	}
	s.ignored = map[uuid.UUID]bool{}
	for _, j := range all {
		s.ignored[j.ID] = index(s.jobs, j.ID) < 0
	}
	return nil
}

func (s *selection) add(jobs ...api.Job) {
	for _, j := range jobs {
		if index(s.jobs, j.ID) < 0 {
			s.jobs = append(s.jobs, j)
		}
	}
}

// listed returns the jobs whose state is known.
func (s *selection) listed() []api.Job {
	return filter(s.jobs, func(j api.Job) bool { return !s.missing[j.ID] })
}

// outcome names each job that has failed, or is not known to be done.
func (s *selection) outcome() error {
	var failures []error
	for _, j := range s.jobs {
		switch {
		case s.missing[j.ID]:
			failures = append(failures, fmt.Errorf("%s is no longer listed, so how it ended is not known", label(j)))
		case j.State == api.JobFailed:
			failures = append(failures, fmt.Errorf("%s has failed: %s", label(j), cmp.Or(j.Message, "it gave no reason")))
		}
	}
	return errors.Join(failures...)
}

func index(jobs []api.Job, id uuid.UUID) int {
	return slices.IndexFunc(jobs, func(j api.Job) bool { return j.ID == id })
}
