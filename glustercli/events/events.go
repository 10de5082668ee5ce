// Package events is "glustercli events": the pool's events, and their webhooks.
package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// Command returns "glustercli events".
func Command(build cli.Builder) *cobra.Command {
	return cli.Group("events", "List the pool's events, and manage the webhooks that get them",
		listCommand(build), webhooksCommand(build), webhookAddCommand(build), webhookTestCommand(build), webhookDeleteCommand(build))
}

func listCommand(build cli.Builder) *cobra.Command {
	var limit int
	cmd := build.Command("list", "List the pool's recent events, oldest first", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			if limit < 0 {
				return errors.New("--limit cannot be negative; 0 lists all")
			}
			events, err := env.Client.Events(ctx, limit)
			if err != nil {
				return fmt.Errorf("list the events: %w", err)
			}
			return env.Console.Show(events, func(p *output.Printer) { printEvents(p, events) })
		})
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "list only the newest `COUNT` events")
	return cmd
}

func printEvents(p *output.Printer, events []api.Event) {
	if len(events) == 0 {
		p.Line("No recent events.")
		return
	}
	t := output.Table{{"TIME", "EVENT", "MESSAGE"}}
	for _, e := range events {
		t.Add(e.Timestamp.UTC().Format(time.RFC3339), e.Name, e.Data[api.DataMessage])
	}
	p.Table(t)
}

func webhooksCommand(build cli.Builder) *cobra.Command {
	return build.Command("webhooks", "List the webhooks", 0, 0, func(ctx context.Context, env cli.Env, _ []string) error {
		urls, err := env.Client.Webhooks(ctx)
		if err != nil {
			return fmt.Errorf("list the webhooks: %w", err)
		}
		return env.Console.Show(urls, func(p *output.Printer) {
			if len(urls) == 0 {
				p.Line("No webhooks. Add one with 'glustercli events webhook-add URL'.")
			}
			for _, url := range urls {
				p.Line("%s", url)
			}
		})
	})
}

// webhookAction returns a command that takes a webhook's URL and credential.
func webhookAction(build cli.Builder, use, short string, do func(context.Context, cli.Env, api.Webhook) error) *cobra.Command {
	var hook api.Webhook
	cmd := build.Command(use, short, 1, 1, func(ctx context.Context, env cli.Env, args []string) error {
		hook.URL = args[0]
		return do(ctx, env, hook)
	})
	cmd.Flags().StringVarP(&hook.Token, "bearer-token", "t", "", "send `TOKEN` with each event")
	// As in GlusterD2, this hides the global flag of that name.
	cmd.Flags().StringVarP(&hook.Secret, "secret", "s", "", "send a JWT signed with `SECRET` instead; this is not the pool's secret")
	return cmd
}

func webhookAddCommand(build cli.Builder) *cobra.Command {
	return webhookAction(build, "webhook-add URL", "Have every later event posted to a URL",
		func(ctx context.Context, env cli.Env, hook api.Webhook) error {
			if err := env.Client.AddWebhook(ctx, hook); err != nil {
				return fmt.Errorf("add the webhook: %w", err)
			}
			return env.Console.Done(map[string]string{"url": hook.URL}, "Added webhook %s.", hook.URL)
		})
}

func webhookTestCommand(build cli.Builder) *cobra.Command {
	return webhookAction(build, "webhook-test URL", "Have every online peer post a test event to a URL",
		func(ctx context.Context, env cli.Env, hook api.Webhook) error {
			if err := env.Client.TestWebhook(ctx, hook); err != nil {
				return fmt.Errorf("test the webhook: %w", err)
			}
			return env.Console.Done(map[string]string{"url": hook.URL}, "Every online peer delivered a test event to %s.", hook.URL)
		})
}

func webhookDeleteCommand(build cli.Builder) *cobra.Command {
	return build.Command("webhook-del URL", "Stop posting events to a URL", 1, 1, func(ctx context.Context, env cli.Env, args []string) error {
		if err := env.Client.DeleteWebhook(ctx, args[0]); err != nil {
			return fmt.Errorf("delete the webhook: %w", err)
		}
		return env.Console.Done(map[string]string{"url": args[0]}, "Deleted webhook %s.", args[0])
	})
}
