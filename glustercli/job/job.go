// Package job is "glustercli job": work that takes longer than a request.
package job

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// Command returns "glustercli job".
func Command(build cli.Builder) *cobra.Command {
	cmd := cli.Group("job", "Follow and pause long work, such as rebuilds, drains and rollouts",
		listCommand(build), waitCommand(build), pauseCommand(build), resumeCommand(build))
	cmd.Long = `Follow and pause long work, such as layout fixes, rebuilds, drains and rollouts.

JOB is a job's id, the start of an id, or the name of the volume or peer that it
works on. A name stands for the one job there that has not ended or, if all have,
for the last that did.`
	return cmd
}

func listCommand(build cli.Builder) *cobra.Command {
	return build.Command("list", "List the jobs, newest last; those that have ended stay for a while", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			jobs, err := env.Client.Jobs(ctx)
			if err != nil {
				return fmt.Errorf("list the jobs: %w", err)
			}
			return showJobs(env.Console, jobs, "No jobs.")
		})
}

// showJobs prints a table of jobs, or the line ifNone.
func showJobs(con *console.Console, jobs []api.Job, ifNone string) error {
	if len(jobs) == 0 {
		return con.Done([]api.Job{}, "%s", ifNone)
	}
	return con.Show(jobs, func(p *output.Printer) {
		t := output.Table{{"ID", "KIND", "TARGET", "STATE", "PROGRESS", "DONE", "MESSAGE"}}
		for _, j := range jobs {
			t.Add(shortID(j), j.Kind, j.Target, string(j.State), bar(j), amount(j), j.Message)
		}
		p.Table(t)
	})
}

func pauseCommand(build cli.Builder) *cobra.Command {
	return build.Command("pause JOB", "Have a job take no further step until it is resumed", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			j, err := fetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			paused, err := env.Client.PauseJob(ctx, j.ID)
			if err != nil {
				return fmt.Errorf("pause %s: %w", label(j), err)
			}
			return env.Console.Done(paused, "Paused %s. Resume it with 'glustercli job resume %s'.", label(paused), shortID(paused))
		})
}

func resumeCommand(build cli.Builder) *cobra.Command {
	return build.Command("resume JOB", "Let a paused job go on", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			j, err := fetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			resumed, err := env.Client.ResumeJob(ctx, j.ID)
			if err != nil {
				return fmt.Errorf("resume %s: %w", label(j), err)
			}
			return env.Console.Done(resumed, "Resumed %s. It is %s.", label(resumed), standing(resumed))
		})
}

func fetchOne(ctx context.Context, c *client.Client, ref string) (api.Job, error) {
	jobs, err := c.Jobs(ctx)
	if err != nil {
		return api.Job{}, fmt.Errorf("list the jobs: %w", err)
	}
	return find(jobs, ref)
}
