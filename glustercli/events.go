package glustercli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

func (a *app) eventsCommand() *cobra.Command {
	return group("events", "List the pool's events, and manage the webhooks that get them",
		a.eventsList(), a.webhooksList(), a.webhookAdd(), a.webhookTest(), a.webhookDelete())
}

func (a *app) eventsList() *cobra.Command {
	var limit int
	cmd := a.command("list", "List the pool's recent events, oldest first", 0, 0,
		func(ctx context.Context, _ []string) error {
			if limit < 0 {
				return errors.New("--limit cannot be negative; 0 lists all")
			}
			events, err := a.client.Events(ctx, limit)
			if err != nil {
				return fmt.Errorf("list the events: %w", err)
			}
			return a.show(events, func(p *output.Printer) { printEvents(p, events) })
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

func (a *app) webhooksList() *cobra.Command {
	return a.command("webhooks", "List the webhooks", 0, 0, func(ctx context.Context, _ []string) error {
		urls, err := a.client.Webhooks(ctx)
		if err != nil {
			return fmt.Errorf("list the webhooks: %w", err)
		}
		return a.show(urls, func(p *output.Printer) {
			if len(urls) == 0 {
				p.Line("No webhooks. Add one with 'glustercli events webhook-add URL'.")
			}
			for _, url := range urls {
				p.Line("%s", url)
			}
		})
	})
}

// webhookCommand returns a command that takes a webhook's URL and credential.
func (a *app) webhookCommand(use, short string, do func(context.Context, api.Webhook) error) *cobra.Command {
	var hook api.Webhook
	cmd := a.command(use, short, 1, 1, func(ctx context.Context, args []string) error {
		hook.URL = args[0]
		return do(ctx, hook)
	})
	cmd.Flags().StringVarP(&hook.Token, "bearer-token", "t", "", "send `TOKEN` with each event")
	// As in GlusterD2, this hides the global flag of that name.
	cmd.Flags().StringVarP(&hook.Secret, "secret", "s", "", "send a JWT signed with `SECRET` instead; this is not the pool's secret")
	return cmd
}

func (a *app) webhookAdd() *cobra.Command {
	return a.webhookCommand("webhook-add URL", "Have every later event posted to a URL", func(ctx context.Context, hook api.Webhook) error {
		if err := a.client.AddWebhook(ctx, hook); err != nil {
			return fmt.Errorf("add the webhook: %w", err)
		}
		return a.done(map[string]string{"url": hook.URL}, "Added webhook %s.", hook.URL)
	})
}

func (a *app) webhookTest() *cobra.Command {
	return a.webhookCommand("webhook-test URL", "Have every online peer post a test event to a URL", func(ctx context.Context, hook api.Webhook) error {
		if err := a.client.TestWebhook(ctx, hook); err != nil {
			return fmt.Errorf("test the webhook: %w", err)
		}
		return a.done(map[string]string{"url": hook.URL}, "Every online peer delivered a test event to %s.", hook.URL)
	})
}

func (a *app) webhookDelete() *cobra.Command {
	return a.command("webhook-del URL", "Stop posting events to a URL", 1, 1, func(ctx context.Context, args []string) error {
		if err := a.client.DeleteWebhook(ctx, args[0]); err != nil {
			return fmt.Errorf("delete the webhook: %w", err)
		}
		return a.done(map[string]string{"url": args[0]}, "Deleted webhook %s.", args[0])
	})
}
