// Package credential is "glustercli credential": the pool's read-only credential.
package credential

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
)

// Command returns "glustercli credential".
func Command(build cli.Builder) *cobra.Command {
	cmd := build.Command("credential", "Print the read-only credential, for the status page and Prometheus", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			credential, err := env.Client.Credential(ctx)
			if err != nil {
				return fmt.Errorf("get the read-only credential: %w", err)
			}
			return env.Console.Done(credential, "%s", credential.Token)
		})
	cmd.Long = `Print the pool's read-only credential. Send it to any peer in the header
"Authorization: Bearer CREDENTIAL". It can change nothing and read no secret,
and it stays the same until it is revoked.`
	cmd.AddCommand(build.Command("revoke", "Revoke the read-only credential, and print a new one", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			const question = "Every dashboard and scraper will be refused until it is given the new credential. Revoke the present one?"
			if err := env.Console.Confirm(question); err != nil {
				return err
			}
			credential, err := env.Client.RevokeCredential(ctx)
			if err != nil {
				return fmt.Errorf("revoke the read-only credential: %w", err)
			}
			return env.Console.Done(credential, "%s", credential.Token)
		}))
	return cmd
}
