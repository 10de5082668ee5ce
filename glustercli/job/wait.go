package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

func waitCommand(build cli.Builder) *cobra.Command {
	var timeout string
	var within time.Duration
	var cmd *cobra.Command
	cmd = build.Command("wait [JOB...]", "Show the progress of jobs until they have ended; fails unless all are Done", 0, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) (err error) {
			if cmd.Flags().Changed("timeout") {
				if within, err = cliflag.ParseTimeout(timeout); err != nil {
					return err
				}
			}
			followed, err := await(ctx, env, args, within)
			if err != nil {
				return err
			}
			return errors.Join(showJobs(env.Console, followed.listed(), "No jobs to wait for."), followed.outcome())
		})
	cmd.Long = `Show the progress of jobs until they have ended, and why one is Blocked or Paused.
With no JOB, wait for all that have not ended, and for any that begins meanwhile.
The wait outlasts a daemon's restart and a loss of quorum. Ending it stops no job.

Exit status:
  0  all the jobs are Done, or there were none
  1  one has Failed, or the time ran out`
	cmd.Example = `  glustercli job wait
  glustercli job wait data --timeout 2h`
	// This hides the global flag of that name, so each request has the default limit.
	cmd.Flags().StringVar(&timeout, "timeout", "", "fail after this many `SECONDS`, or a duration such as 10m (default no limit)")
	cmd.Flags().DurationVar(&within, "within", 0, "the same as --timeout, by the name that the other waits use")
	cmd.MarkFlagsMutuallyExclusive("timeout", "within")
	return cmd
}

// await returns once the jobs that refs name have ended.
func await(ctx context.Context, env cli.Env, refs []string, within time.Duration) (*selection, error) {
	w := &watcher{client: env.Client, followed: &selection{refs: refs}}
	if env.Console.Terminal.Width > 1 {
		bars := newBars(env.Console.RawStderr, env.Console.Terminal, env.Poller.Interval)
		defer bars.erase()
		w.display = bars
	} else {
		w.display = &lines{out: env.Console.Stderr}
	}
	return w.followed, env.Poller.Watch(ctx, within, w)
}

// display shows how a wait goes.
type display interface {
	// jobs shows the jobs as they now stand.
	jobs([]api.Job)
	// unanswered says why that is not known for now.
	unanswered(why string)
}

// watcher is the poll.Watcher of a wait for jobs.
type watcher struct {
	client   *client.Client
	display  display
	followed *selection
	answer   []api.Job
}

func (w *watcher) Ask(ctx context.Context) (err error) {
	if w.answer, err = w.client.Jobs(ctx); err != nil {
		return fmt.Errorf("list the jobs: %w", err)
	}
	return nil
}

func (w *watcher) Answered() (reached bool, state string, err error) {
	if err := w.followed.update(w.answer); err != nil {
		return false, "", err
	}
	jobs := w.followed.listed()
	w.display.jobs(jobs)
	left := unended(jobs)
	if len(left) == 0 {
		return true, "", nil
	}
	// One that is not running is the likeliest reason for a wait to time out.
	first := left[max(0, slices.IndexFunc(left, func(j api.Job) bool { return j.State != api.JobRunning }))]
	state = label(first) + " is " + standing(first)
	if len(left) > 1 {
		state += fmt.Sprintf("; %s left in all", phrase.Count(len(left), "job"))
	}
	return false, state, nil
}

func (w *watcher) Unanswered(why string) { w.display.unanswered(why) }
