package cluster

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
)

func checkCommand(build cli.Builder) *cobra.Command {
	return build.Command("check", "Compare the records with every peer's disks and processes; fails on a problem", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			check, err := env.Client.Check(ctx)
			if err != nil {
				return fmt.Errorf("check the cluster: %w", err)
			}
			if err := env.Console.Show(check, func(p *output.Printer) { printCheck(p, check, peers) }); err != nil || check.OK {
				return err
			}
			return fmt.Errorf("the check found problems: %d in all", len(check.Problems))
		})
}

func printCheck(p *output.Printer, check api.Check, peers peerlist.List) {
	if check.OK {
		p.Line("The records, claims, disks, mounts and processes agree.")
	} else {
		t := output.Table{{"PEER", "PROBLEM", "DETAIL"}}
		for _, problem := range check.Problems {
			peer := ""
			if problem.PeerID != uuid.Nil {
				peer = peers.Name(problem.PeerID, "")
			}
			t.Add(peer, string(problem.Code), problem.Message)
		}
		p.Table(t)
	}
	var notes []string
	for _, work := range check.InProgress {
		notes = append(notes, peers.Name(work.PeerID, "")+": "+work.Message)
	}
	p.List("Work in progress", notes)
}
