package glustercli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) credentialCommand() *cobra.Command {
	cmd := a.command("credential", "Print the read-only credential, for the status page and Prometheus", 0, 0,
		func(ctx context.Context, _ []string) error {
			credential, err := a.client.Credential(ctx)
			if err != nil {
				return fmt.Errorf("get the read-only credential: %w", err)
			}
			return a.done(credential, "%s", credential.Token)
		})
	cmd.Long = `Print the pool's read-only credential. Send it to any peer in the header
"Authorization: Bearer CREDENTIAL". It can change nothing and read no secret,
and it stays the same until it is revoked.`
	cmd.AddCommand(a.command("revoke", "Revoke the read-only credential, and print a new one", 0, 0,
		func(ctx context.Context, _ []string) error {
			if err := a.confirm("Every dashboard and scraper will be refused until it is given the new credential. Revoke the present one?"); err != nil {
				return err
			}
			credential, err := a.client.RevokeCredential(ctx)
			if err != nil {
				return fmt.Errorf("revoke the read-only credential: %w", err)
			}
			return a.done(credential, "%s", credential.Token)
		}))
	return cmd
}
