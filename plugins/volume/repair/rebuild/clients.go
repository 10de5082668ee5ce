package rebuild

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// outdatedClients lists the clients whose earlier volfile matters.
//
// A self-heal daemon works only from the backlogs of its own peer's bricks. That
// of a former brick has nothing to work on unless a survivor is behind. That of a
// waiting brick counts already, or it would make the brick stale as soon as that joins.
func outdatedClients(s SubvolView) []wire.Client {
	var healers []string
	for _, slot := range s.WithoutQueued().Slots {
		healers = append(healers, peerName(s.Records, slot.PeerID))
	}
	if slices.ContainsFunc(s.At(state.StageHealed), s.blamed) {
		for _, former := range s.Rebuild.Former {
			healers = append(healers, former.PeerName)
		}
	}
	var clients []wire.Client
	for _, slot := range s.Joined() {
		for _, c := range s.Report(slot).Findings.Outdated {
			// Not every brick may know a program's name.
			at := slices.IndexFunc(clients, func(known wire.Client) bool {
				known.Program = c.Program
				return known == c
			})
			switch {
			case c.Healer && !slices.Contains(healers, c.Host):
			case at < 0:
				clients = append(clients, c)
			case clients[at].Program == "":
				clients[at] = c
			}
		}
	}
	return clients
}

func describe(clients []wire.Client) string {
	const most = 10
	var names []string
	for _, c := range clients {
		name := fmt.Sprintf("process %d", c.PID)
		if c.Program != "" {
			name += " (" + c.Program + ")"
		}
		names = append(names, name+" on "+c.Host)
	}
	slices.Sort(names)
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func blockedByClients(s SubvolView, clients []wire.Client) error {
	remedy := "remount or end them, or bring back the daemon that they were mounted through"
	if !s.Rebuild.Contained() && !s.Rebuild.Widening && !s.Rebuild.Exposed {
		remedy += ", or let the old brick's peer reach the pool"
	}
	if slices.ContainsFunc(clients, func(c wire.Client) bool { return c.Program != "" }) {
		remedy += ". A libgfapi program never turns from the one host that it names: " +
			"restart it, and give it one host name with every peer's address"
	}
	return Blocked(api.ReasonClientsOutdated,
		"the new brick of %s waits for clients that still use an earlier volfile, whose writes would not reach it: %s. "+
			"They usually move on within a minute; otherwise %s",
		s.Name, describe(clients), remedy)
}
