// Package health shows a volume's health, and waits for it.
package health

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// PrintReasons lists why a volume is not healthy, or prints nothing.
func PrintReasons(p *output.Printer, h api.Health) {
	var reasons []string
	for _, r := range h.Reasons {
		reasons = append(reasons, fmt.Sprintf("%s: %s", r.Code, r.Message))
	}
	p.List("Reasons", reasons)
}

func line(h api.Health) string {
	var messages []string
	for _, r := range h.Reasons {
		messages = append(messages, r.Message)
	}
	if len(messages) == 0 {
		return string(h.Status)
	}
	return fmt.Sprintf("%s (%s)", h.Status, strings.Join(messages, "; "))
}

// Await returns the volume once it has the wanted health. A zero within has no limit.
func Await(ctx context.Context, env cli.Env, name string, wanted api.HealthStatus, within time.Duration) (v api.Volume, err error) {
	err = env.Poller.Until(ctx, within, func(ctx context.Context) (reached bool, state string, err error) {
		v, err = env.Client.Volume(ctx, name)
		return v.Health.Status == wanted, line(v.Health), err
	})
	if err != nil {
		return v, fmt.Errorf("wait for volume %s to be %s: %w", name, wanted, err)
	}
	return v, nil
}
