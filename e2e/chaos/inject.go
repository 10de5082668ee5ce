package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// injector carries out a schedule, on the scenario's own goroutine.
type injector struct {
	t       pool.T
	pool    *pool.Pool
	clients []*pool.Node
	history *history
	// boots counts each peer's power cuts, which end most other faults.
	boots map[int]int
	// atBoot holds what is left to undo when a peer is powered on.
	atBoot map[int][]func()
}

// inject returns when every fault has ended. It counts those that found
// something to strike.
func inject(t pool.T, p *pool.Pool, clients []*pool.Node, h *history, faults []fault) map[faultKind]int {
	type event struct {
		at  time.Duration
		run func()
	}
	in := &injector{t: t, pool: p, clients: clients, history: h, boots: map[int]int{}, atBoot: map[int][]func(){}}
	struck := map[faultKind]int{}
	var events []event
	for _, f := range faults {
		var undo func()
		events = append(events, event{f.from, func() {
			var detail string
			if undo, detail = in.begin(f); undo != nil {
				struck[f.kind]++
			}
			h.note("begin: %s %s", f, detail)
		}}, event{f.until, func() {
			if undo != nil {
				undo()
				h.note("end: %s", f)
			}
		}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, e := range events {
		require.True(t, wake.After(t.Context(), time.Until(began.Add(e.at))), "the run was interrupted")
		e.run()
	}
	return struck
}

// begin returns what ends the fault, or nil if there was nothing to strike.
func (in *injector) begin(f fault) (undo func(), detail string) {
	peer, dice := in.pool.Peers[f.peer], rand.New(rand.NewPCG(f.dice, 0))
	switch f.kind {
	case powerCut:
		in.boots[f.peer]++
		peer.PowerOffLosingWrites()
		return func() {
			peer.PowerOn()
			for _, undo := range in.atBoot[f.peer] {
				undo()
			}
			delete(in.atBoot, f.peer)
		}, ""
	case kill:
		peer.KillDaemon()
		return peer.StartDaemon, ""
	case freeze:
		peer.Freeze()
		return peer.Thaw, ""
	case killedBrick:
		return in.killBrick(peer, dice)
	case fullStateDisk:
		peer.FillStateDisk()
		return func() {
			if peer.Host.PoweredOn() {
				peer.FreeStateDisk()
			} else {
				in.atBoot[f.peer] = append(in.atBoot[f.peer], peer.FreeStateDisk)
			}
		}, ""
	case brokenProvisioner:
		// No new brick is made, or none grows.
		program := pick(dice, []string{"mkfs.xfs", "xfs_growfs"})
		return in.untilPowerCut(f, peer.Break(program).Mend), "(" + program + ")"
	}
	input, output := in.dropRules(f, dice)
	table := "fault" + strconv.FormatUint(f.dice, 16)
	peer.Run("nft", fmt.Sprintf("table ip %s {\nchain in { type filter hook input priority 0\n%s\n}\nchain out { type filter hook output priority 0\n%s\n}\n}", table, input, output))
	return in.untilPowerCut(f, func() { peer.Run("nft", "delete table ip "+table) }), fmt.Sprintf("(in: %s; out: %s)", input, output)
}

// untilPowerCut skips undo if a power cut has ended the fault already.
func (in *injector) untilPowerCut(f fault, undo func()) func() {
	boot := in.boots[f.peer]
	return func() {
		if in.boots[f.peer] == boot {
			undo()
		}
	}
}

func (in *injector) killBrick(peer *pool.Peer, dice *rand.Rand) (undo func(), detail string) {
	bricks := peer.Processes("glusterfsd")
	dice.Shuffle(len(bricks), func(i, j int) { bricks[i], bricks[j] = bricks[j], bricks[i] })
	for _, brick := range bricks {
		// A request may have stopped it since.
		if _, err := peer.Try(in.t.Context(), "kill", "-KILL", strconv.Itoa(brick.PID)); err == nil {
			return func() {}, fmt.Sprintf("(process %d)", brick.PID)
		}
	}
	return nil, "(no brick runs there)"
}

// dropRules returns the nftables rules of a network fault. A partition spares
// the runner's own requests, so that a peer that is cut off is still asked.
func (in *injector) dropRules(f fault, dice *rand.Rand) (input, output string) {
	if f.kind == packetLoss {
		loss := fmt.Sprintf("numgen random mod 100 < %d drop", 10+dice.IntN(30))
		return `iifname "eth0" ` + loss, `oifname "eth0" ` + loss
	}
	var others []string
	for _, client := range in.clients {
		others = append(others, client.Host.Address().String())
	}
	for i, peer := range in.pool.Peers {
		if i != f.peer {
			others = append(others, peer.Host.Address().String())
		}
	}
	// Half of the partitions are partial, and leave a way round.
	if dice.IntN(2) == 0 {
		dice.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		others = others[:1+dice.IntN(len(others)-1)]
	}
	hosts := "{ " + strings.Join(others, ", ") + " }"
	from, to := "ip saddr "+hosts, "ip daddr "+hosts
	if f.kind == reset {
		return from + " meta l4proto tcp reject with tcp reset", ""
	}
	if f.kind == partition {
		return from + " drop", to + " drop"
	}
	// TCP needs both directions. So the last two drop only the calls that one
	// side makes to the other's daemon, and let the answers to the rest pass.
	const calls = " tcp dport { 2379, 2380, 24007, 24008 } drop"
	rules := [][2]string{{from + " drop", ""}, {"", to + " drop"}, {from + calls, ""}, {"", to + calls}}[dice.IntN(4)]
	return rules[0], rules[1]
}
