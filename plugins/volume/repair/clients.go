package repair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func describeClients(clients []wire.Client) string {
	const most = 10
	var names []string
	for _, c := range clients {
		name := fmt.Sprintf("process %d", c.PID)
		if c.Program != "" {
			name += " (" + c.Program + ")"
		}
		names = append(names, name+" on "+c.Host)
	}
	if slices.Sort(names); len(names) > most {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func clientsInTheWay(sv state.Subvol, clients []wire.Client) error {
	remedy := "remount or end them, or bring back the daemon that they were mounted through"
	if !sv.Rebuild.Contained() && !sv.Rebuild.Widening && !sv.Rebuild.Exposed {
		remedy += ", or let the old brick's peer reach the pool"
	}
	if slices.ContainsFunc(clients, func(c wire.Client) bool { return c.Program != "" }) {
		remedy += ". A libgfapi program never turns from the one host that it names: restart it, " +
			"and give it one host name with every peer's address"
	}
	return blocked(api.ReasonClientsOutdated, "the new brick of %s waits for clients that still use an earlier volfile, "+
		"whose writes would not reach it: %s. They usually move on within a minute; otherwise %s",
		sv.Name, describeClients(clients), remedy)
}
