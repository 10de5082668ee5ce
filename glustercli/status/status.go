// Package status is "glustercli status": the pool's diagnosis on one screen.
package status

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/diagnosis"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// One screen has room for this many problems in full.
const problemsShown = 3

const (
	exitWarning  cli.ExitStatus = 2
	exitCritical cli.ExitStatus = 3
)

// Command returns "glustercli status".
func Command(build cli.Builder) *cobra.Command {
	var all bool
	cmd := build.Command("status", "Show what is wrong, whether data is at risk, and what to do next", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			// The screen itself says that there is no quorum.
			env.Console.MuteStale()
			f, err := gatherFacts(ctx, env.Client)
			if err != nil {
				return fmt.Errorf("get the pool's status: %w", err)
			}
			d := diagnosis.Diagnose(f)
			err = env.Console.Show(d, func(p *output.Printer) {
				printDiagnosis(p, d, all)
				if all {
					printUnwell(p, f.Volumes)
				}
			})
			switch {
			case err != nil:
				return err
			case d.Health == diagnosis.Warning:
				return exitWarning
			case d.Health == diagnosis.Critical:
				return exitCritical
			}
			return nil
		})
	cmd.Long = `Show the store, peers, capacity and volumes on one screen. Volumes that share a
cause are listed together, worst first. It works without quorum too.

Exit status:
  0  OK: all is well, notes aside
  1  no daemon could be asked
  2  Warning: something needs attention, and no data is at risk
  3  Critical: quorum is lost, files are out of reach, or data is at risk`
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show every problem, and every reason of each volume")
	return cmd
}

func gatherFacts(ctx context.Context, c *client.Client) (f diagnosis.Facts, err error) {
	if f.Store, err = c.ClusterStatus(ctx); err != nil {
		return f, err
	}
	if f.Peers, err = peerlist.Fetch(ctx, c); err != nil {
		return f, err
	}
	if f.Devices, err = c.Devices(ctx); err != nil {
		return f, err
	}
	f.Volumes, err = c.Volumes(ctx, client.Filter{})
	return f, err
}

func printDiagnosis(p *output.Printer, d diagnosis.Diagnosis, all bool) {
	p.Table(output.Table{
		{"Health:", string(d.Health) + ": " + d.Summary},
		{"Store:", storeLine(d.Store)},
		{"Peers:", fmt.Sprintf("%d of %d online", d.Peers.Total-len(d.Peers.Offline), d.Peers.Total)},
		{"Capacity:", capacityLine(d.Capacity)},
		{"Volumes:", volumesLine(d.Volumes)},
	})
	for i, problem := range d.Problems {
		if i == problemsShown && !all {
			var rest []string
			for _, other := range d.Problems[i:] {
				rest = append(rest, other.Code)
			}
			p.Line("\nAlso: %s. 'glustercli status --all' shows them.", phrase.Abbreviate(rest))
			break
		}
		p.Line("\n%s: %s", problem.Severity, problem.Cause)
		if len(problem.Volumes) > 0 {
			p.Line("  Volumes: %s", phrase.Abbreviate(problem.Volumes))
		}
		if problem.Data != "" {
			p.Line("  Data:    %s", problem.Data)
		}
		p.Line("  Next:    %s", problem.Next)
	}
	p.List("Notes", d.Notes)
}

func storeLine(s diagnosis.StoreFigures) string {
	if !s.Quorum {
		return fmt.Sprintf("NO QUORUM, %d of %s ready", s.Ready, phrase.Count(s.Voters, "voter"))
	}
	return fmt.Sprintf("quorum, %d of %s ready, can lose %d more", s.Ready, phrase.Count(s.Voters, "voter"), s.FaultTolerance)
}

func capacityLine(c diagnosis.CapacityFigures) string {
	if c.Devices == 0 {
		return "no devices"
	}
	return fmt.Sprintf("%s of %s claimed on %s, %s free for new bricks",
		size.Format(c.Claimed), size.Format(c.Total), phrase.Count(c.Devices, "device"), size.Format(c.Usable))
}

func volumesLine(v diagnosis.VolumeFigures) string {
	if v.Total == 0 {
		return "none"
	}
	var parts []string
	for _, status := range diagnosis.HealthStatuses() {
		if n := v.ByHealth[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status))
		}
	}
	line := strings.Join(parts, ", ")
	if v.NotStarted > 0 {
		line += fmt.Sprintf(" (%d not started)", v.NotStarted)
	}
	return line
}

// printUnwell lists each reason of each volume that has one.
func printUnwell(p *output.Printer, volumes []api.Volume) {
	t := output.Table{{"VOLUME", "HEALTH", "REASON", "DETAIL"}}
	for _, v := range volumes {
		for _, r := range v.Health.Reasons {
			t.Add(v.Name, string(v.Health.Status), string(r.Code), r.Message)
		}
	}
	if len(t) > 1 {
		p.Line("")
		p.Table(t)
	}
}
