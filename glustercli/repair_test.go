package glustercli

import (
	"github.com/bricklayer-storage/bricklayer/api"
)

// serveRepair adds the answers about replacing, maintenance and drains.
func (p *pool) serveRepair() {
	running := api.Drain{State: api.DrainRunning, Message: "bricks left: 1", Bricks: []api.DrainBrick{
		{Volume: "data", State: api.DrainRunning, Message: "it waits for its turn"},
	}}
	blocked := api.Drain{State: api.DrainBlocked, Message: "bricks that cannot move for now: 1", Bricks: []api.DrainBrick{
		{Volume: "data", State: api.DrainBlocked, Message: "there is no place"},
	}}
	idle := api.Drain{State: api.DrainIdle, Message: "no drain was asked for"}
	done := api.Drain{State: api.DrainDone, Message: "no brick is left"}
	for _, drain := range []string{"/v1/peers/" + idA + "/drain", "/v1/peers/" + idA + "/drain/srv/d"} {
		p.on("POST "+drain, ok(running))
		p.on("GET "+drain, ok(running), ok(running), ok(blocked), ok(done))
		p.on("DELETE "+drain, ok(idle))
	}
	p.on("GET /v1/peers/"+idB+"/drain", ok(idle))
	p.on("PUT /v1/peers/"+idA+"/maintenance", ok(somePeers()[0]))
	p.on("POST /v1/volumes/data/replacebrick", ok(degradedVolume()))

	healed := degradedVolume()
	healed.Name, healed.Health = "busy", api.Health{Status: api.HealthHealthy}
	healing := healed
	healing.Health = unwell(api.HealthHealing, 2, api.ReasonHealPending)
	p.on("POST /v1/volumes/busy/heal", ok([]byte{}))
	p.on("POST /v1/volumes/busy/heal?type=full", ok([]byte{}))
	p.on("GET /v1/volumes/busy", ok(healing), ok(healed))
}
