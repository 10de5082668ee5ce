package volume

import (
	"fmt"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func paragraphs[T any](p *output.Printer, items []T, each func(T)) {
	for i, item := range items {
		if i > 0 {
			p.Line("")
		}
		each(item)
	}
}

func printVolumes(p *output.Printer, volumes []api.Volume) {
	t := output.Table{{"NAME", "STATE", "HEALTH", "TYPE", "BRICKS", "SIZE"}}
	for _, v := range volumes {
		t.Add(v.Name, string(v.State), string(v.Health.Status), string(v.Type), layout(v), phrase.SizeUnlessZero(v.Capacity))
	}
	p.Table(t)
}

func printVolumeInfo(p *output.Printer, v api.Volume, peers peerlist.List) {
	p.Table(output.Table{
		{"Volume:", v.Name},
		{"State:", string(v.State)},
		{"Health:", string(v.Health.Status)},
		{"Type:", string(v.Type)},
		{"Bricks:", layout(v)},
		{"Size:", phrase.SizeUnlessZero(v.Capacity)},
		{"Transport:", v.Transport},
		{"ID:", v.ID.String()},
	})
	health.PrintReasons(p, v.Health)
	p.Line("")
	printBricks(p, v, peers, "PROVISIONED", func(b api.Brick) bool { return b.Provisioned })
	p.List("Options", phrase.Pairs(v.Options))
	p.List("Metadata", phrase.Pairs(v.Metadata))
}

// printBricks lists where a volume's bricks are, and answers one question about each.
func printBricks(p *output.Printer, v api.Volume, peers peerlist.List, question string, answer func(api.Brick) bool) {
	t := output.Table{{"SUBVOL", "PEER", "ROLE", question, "DEVICE", "CLAIM", "PATH"}}
	for i, subvol := range v.Subvols {
		for _, b := range subvol.Bricks {
			role := "data"
			if b.Type == api.BrickArbiter {
				role = "arbiter"
			}
			t.Add(strconv.Itoa(i+1), peers.Name(b.PeerID, b.Host), role, phrase.YesNo(answer(b)),
				b.RootDevice, phrase.SizeUnlessZero(b.Claim), b.Path)
		}
	}
	p.Table(t)
}

func printVolumeStatus(p *output.Printer, r volumeReport, peers peerlist.List) {
	p.Line("Volume %s is %s and %s.", r.Info.Name, r.Info.State, r.Info.Health.Status)
	health.PrintReasons(p, r.Info.Health)
	p.Line("")
	t := output.Table{{"PEER", "ONLINE", "PROVISIONED", "PORT", "PID", "RESTARTS", "TO-HEAL", "USED", "PATH"}}
	var problems []string
	for _, b := range r.Bricks {
		peer := peers.Name(b.Info.PeerID, b.Info.Host)
		var used, backlog string
		if b.Size.Capacity > 0 {
			used = size.Format(b.Size.Used)
		}
		if b.Online {
			backlog = strconv.Itoa(b.HealBacklog)
		}
		t.Add(peer, phrase.YesNo(b.Online), phrase.YesNo(b.Info.Provisioned), phrase.UnlessZero(b.Port), phrase.UnlessZero(b.PID),
			phrase.UnlessZero(b.Restarts), backlog, used, b.Info.Path)
		if b.Error != "" {
			problems = append(problems, fmt.Sprintf("%s:%s: %s", peer, b.Info.Path, b.Error))
		}
		if b.LastError != "" && b.LastError != b.Error {
			problems = append(problems, fmt.Sprintf("%s:%s: earlier: %s", peer, b.Info.Path, b.LastError))
		}
	}
	p.Table(t)
	p.List("Errors", problems)
}

// layout writes a volume's shape as GlusterFS does: subvolumes times their bricks.
func layout(v api.Volume) string {
	switch {
	case v.DisperseCount > 0:
		return fmt.Sprintf("%d x (%d + %d)", v.DistributeCount, v.DisperseCount-v.DisperseRedundancyCount, v.DisperseRedundancyCount)
	case v.ArbiterCount > 0:
		return fmt.Sprintf("%d x (%d + %d)", v.DistributeCount, v.ReplicaCount, v.ArbiterCount)
	}
	return fmt.Sprintf("%d x %d", v.DistributeCount, v.ReplicaCount)
}
