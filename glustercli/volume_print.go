package glustercli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func paragraphs[T any](p *printer, items []T, each func(T)) {
	for i, item := range items {
		if i > 0 {
			p.line("")
		}
		each(item)
	}
}

func printVolumes(p *printer, volumes []api.Volume) {
	t := table{{"NAME", "STATE", "HEALTH", "TYPE", "BRICKS", "SIZE"}}
	for _, v := range volumes {
		t.add(v.Name, string(v.State), string(v.Health.Status), string(v.Type), layout(v), sizeUnlessZero(v.Capacity))
	}
	p.table(t)
}

func printVolumeInfo(p *printer, v api.Volume, peers roster) {
	p.table(table{
		{"Volume:", v.Name},
		{"State:", string(v.State)},
		{"Health:", string(v.Health.Status)},
		{"Type:", string(v.Type)},
		{"Bricks:", layout(v)},
		{"Size:", sizeUnlessZero(v.Capacity)},
		{"Transport:", v.Transport},
		{"ID:", v.ID.String()},
	})
	printReasons(p, v.Health)
	p.line("")
	printBricks(p, v, peers, "PROVISIONED", func(b api.Brick) bool { return b.Provisioned })
	p.list("Options", pairs(v.Options))
	p.list("Metadata", pairs(v.Metadata))
}

// printBricks lists where a volume's bricks are, and answers one question about each.
func printBricks(p *printer, v api.Volume, peers roster, question string, answer func(api.Brick) bool) {
	t := table{{"SUBVOL", "PEER", "ROLE", question, "DEVICE", "CLAIM", "PATH"}}
	for i, subvol := range v.Subvols {
		for _, b := range subvol.Bricks {
			role := "data"
			if b.Type == api.BrickArbiter {
				role = "arbiter"
			}
			t.add(strconv.Itoa(i+1), peers.name(b.PeerID, b.Host), role, yesNo(answer(b)), b.RootDevice, sizeUnlessZero(b.Claim), b.Path)
		}
	}
	p.table(t)
}

func printVolumeStatus(p *printer, r volumeReport, peers roster) {
	p.line("Volume %s is %s and %s.", r.Info.Name, r.Info.State, r.Info.Health.Status)
	printReasons(p, r.Info.Health)
	p.line("")
	t := table{{"PEER", "ONLINE", "PROVISIONED", "PORT", "PID", "RESTARTS", "TO-HEAL", "USED", "PATH"}}
	var problems []string
	for _, b := range r.Bricks {
		peer := peers.name(b.Info.PeerID, b.Info.Host)
		var used, backlog string
		if b.Size.Capacity > 0 {
			used = size.Format(b.Size.Used)
		}
		if b.Online {
			backlog = strconv.Itoa(b.HealBacklog)
		}
		t.add(peer, yesNo(b.Online), yesNo(b.Info.Provisioned), unlessZero(b.Port), unlessZero(b.PID),
			unlessZero(b.Restarts), backlog, used, b.Info.Path)
		if b.Error != "" {
			problems = append(problems, fmt.Sprintf("%s:%s: %s", peer, b.Info.Path, b.Error))
		}
		if b.LastError != "" && b.LastError != b.Error {
			problems = append(problems, fmt.Sprintf("%s:%s: earlier: %s", peer, b.Info.Path, b.LastError))
		}
	}
	p.table(t)
	p.list("Errors", problems)
}

func printReasons(p *printer, h api.Health) {
	var reasons []string
	for _, r := range h.Reasons {
		reasons = append(reasons, fmt.Sprintf("%s: %s", r.Code, r.Message))
	}
	p.list("Reasons", reasons)
}

func healthLine(h api.Health) string {
	var messages []string
	for _, r := range h.Reasons {
		messages = append(messages, r.Message)
	}
	if len(messages) == 0 {
		return string(h.Status)
	}
	return fmt.Sprintf("%s (%s)", h.Status, strings.Join(messages, "; "))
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

func sizeUnlessZero(bytes uint64) string {
	if bytes == 0 {
		return ""
	}
	return size.Format(bytes)
}
