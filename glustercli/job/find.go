package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// find returns the one job that ref names. A target's name goes before the start of
// an id, since a volume may be called "db".
func find(jobs []api.Job, ref string) (api.Job, error) {
	ref = strings.TrimSpace(ref)
	matches := named(jobs, ref)
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return api.Job{}, listing(fmt.Sprintf("%q fits several jobs, so name one by its id:", ref), matches)
	case len(jobs) == 0:
		return api.Job{}, fmt.Errorf("no job has the id or target %q: there are no jobs", ref)
	}
	return api.Job{}, listing(fmt.Sprintf("no job has the id or target %q; the jobs are:", ref), jobs)
}

// named returns the jobs that ref could mean.
func named(jobs []api.Job, ref string) []api.Job {
	if ref == "" {
		return nil
	}
	onTarget := filter(jobs, func(j api.Job) bool { return j.Target == ref })
	if len(onTarget) == 0 {
		// Host names have no case.
		onTarget = filter(jobs, func(j api.Job) bool { return strings.EqualFold(j.Target, ref) })
	}
	if len(onTarget) == 0 {
		return filter(jobs, func(j api.Job) bool { return strings.HasPrefix(j.ID.String(), strings.ToLower(ref)) })
	}
	if left := unended(onTarget); len(left) > 0 {
		return left
	}
	slices.SortStableFunc(onTarget, func(x, y api.Job) int { return x.Ended.Compare(y.Ended) })
	return onTarget[len(onTarget)-1:]
}

// listing returns an error with a line for each of the newest jobs.
func listing(heading string, jobs []api.Job) error {
	const most = 20
	lines := []error{errors.New(heading)}
	if older := len(jobs) - most; older > 0 {
		jobs = jobs[older:]
		lines = append(lines, fmt.Errorf("  %s, which 'glustercli job list' shows", phrase.Count(older, "older job")))
	}
	for _, j := range jobs {
		lines = append(lines, fmt.Errorf("  %s  %s, %s", j.ID, title(j), j.State))
	}
	return errors.Join(lines...)
}

func unended(jobs []api.Job) []api.Job {
	return filter(jobs, func(j api.Job) bool { return !j.State.Ended() })
}

func filter(jobs []api.Job, keep func(api.Job) bool) []api.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j api.Job) bool { return !keep(j) })
}
