package peer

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

func tokenCommand(build cli.Builder) *cobra.Command {
	var (
		req api.JoinTokensRequest
		ttl time.Duration
	)
	cmd := build.Command("token", "Print a single-use token with which a new machine joins the pool", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			req.TTL = int(ttl.Seconds())
			if req.Count < 1 || req.TTL < 1 {
				return errors.New("--count must be at least 1, and --ttl at least 1s")
			}
			made, err := env.Client.CreateJoinTokens(ctx, req)
			if err != nil {
				return fmt.Errorf("make a join token: %w", err)
			}
			return env.Console.Show(made, func(p *output.Printer) {
				for _, token := range made.Tokens {
					p.Line("%s", token)
				}
				env.Console.Stderr.Line("On a new machine, as root, run 'glusterd2 --join TOKEN'. A token works once, within %s.", ttl)
			})
		})
	cmd.Long = `Print a token for "glusterd2 --join TOKEN". It admits one machine and gives it
the pool's secrets, so guard it like a password until it is used or has expired.`
	cmd.Flags().IntVarP(&req.Count, "count", "n", 1, "how many tokens to print, one a line")
	cmd.Flags().DurationVar(&ttl, "ttl", 15*time.Minute, "how long the tokens last, at most 24h")
	cmd.Flags().StringVar(&req.Zone, "zone", "", "the new peers' failure domain (default a zone of its own for each)")
	cmd.AddCommand(build.Command("revoke", "Revoke all join tokens; peers that have joined stay", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			if err := env.Client.RevokeJoinTokens(ctx); err != nil {
				return fmt.Errorf("revoke the join tokens: %w", err)
			}
			return env.Console.Done(struct{}{}, "Revoked all join tokens.")
		}))
	return cmd
}
