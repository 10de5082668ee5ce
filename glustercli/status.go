package glustercli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// One screen has room for this many problems in full, and this many names in a line.
const (
	problemsShown = 3
	namesShown    = 4
)

func (a *app) statusCommand() *cobra.Command {
	var all bool
	cmd := a.command("status", "Show what is wrong, whether data is at risk, and what to do next", 0, 0,
		func(ctx context.Context, _ []string) error {
			// The screen itself says that there is no quorum.
			a.stale = true
			f, err := a.gatherFacts(ctx)
			if err != nil {
				return fmt.Errorf("get the pool's status: %w", err)
			}
			d := diagnose(f)
			a.status = map[severity]int{warning: exitWarning, critical: exitCritical}[d.Health]
			return a.show(d, func(p *printer) {
				printDiagnosis(p, d, all)
				if all {
					printUnwell(p, f.volumes)
				}
			})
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

func (a *app) gatherFacts(ctx context.Context) (f facts, err error) {
	if f.store, err = a.client.ClusterStatus(ctx); err != nil {
		return f, err
	}
	if f.peers, err = a.roster(ctx); err != nil {
		return f, err
	}
	if f.devices, err = a.client.Devices(ctx); err != nil {
		return f, err
	}
	f.volumes, err = a.client.Volumes(ctx, client.Filter{})
	return f, err
}

func printDiagnosis(p *printer, d diagnosis, all bool) {
	p.table(table{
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
			p.line("\nAlso: %s. 'glustercli status --all' shows them.", abbreviate(rest))
			break
		}
		p.line("\n%s: %s", problem.Severity, problem.Cause)
		if len(problem.Volumes) > 0 {
			p.line("  Volumes: %s", abbreviate(problem.Volumes))
		}
		if problem.Data != "" {
			p.line("  Data:    %s", problem.Data)
		}
		p.line("  Next:    %s", problem.Next)
	}
	p.list("Notes", d.Notes)
}

func storeLine(s storeFigures) string {
	if !s.Quorum {
		return fmt.Sprintf("NO QUORUM, %d of %s ready", s.Ready, count(s.Voters, "voter"))
	}
	return fmt.Sprintf("quorum, %d of %s ready, can lose %d more", s.Ready, count(s.Voters, "voter"), s.FaultTolerance)
}

func capacityLine(c capacityFigures) string {
	if c.Devices == 0 {
		return "no devices"
	}
	return fmt.Sprintf("%s of %s claimed on %s, %s free for new bricks",
		size.Format(c.Claimed), size.Format(c.Total), count(c.Devices, "device"), size.Format(c.Usable))
}

func volumesLine(v volumeFigures) string {
	if v.Total == 0 {
		return "none"
	}
	var parts []string
	for _, status := range healthStatuses() {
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
func printUnwell(p *printer, volumes []api.Volume) {
	t := table{{"VOLUME", "HEALTH", "REASON", "DETAIL"}}
	for _, v := range volumes {
		for _, r := range v.Health.Reasons {
			t.add(v.Name, string(v.Health.Status), string(r.Code), r.Message)
		}
	}
	if len(t) > 1 {
		p.line("")
		p.table(t)
	}
}

// abbreviate lists the first few names, and counts the rest.
func abbreviate(names []string) string {
	if len(names) > namesShown {
		names = append(slices.Clone(names[:namesShown-1]), fmt.Sprintf("and %d more", len(names)-namesShown+1))
	}
	return strings.Join(names, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
