package main

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const fileCount = 50

func story(s *stage, rig *pool.Rig) {
	say("Three hosts, a, b and c, each start glusterd2 with no flags. They share a secret.")
	p := rig.New(s, pool.Spec{Client: true})
	a, b, c := p.NewPeer(), p.NewPeer(), p.NewPeer()
	a.UseDefaults, b.UseDefaults, c.UseDefaults = true, true, true
	pool.StartDaemons(a, b, c)
	cli(a, "peer add b")
	cli(a, "peer add c")
	p.AwaitVoters(3)
	for _, peer := range p.Peers {
		peer.Run("mkdir", pool.DeviceDir)
		cli(a, "device add "+peer.Name()+" "+pool.DeviceDir+" --provisioner loop --size 2G")
	}

	say("Host c loses power.")
	c.PowerOff()
	cli(a, "volume create data --size 1G --replica 3")
	cli(a, "volume start data")
	cli(a, "volume info data")
	cli(a, "device list")
	volume := p.AwaitHealth("data", api.HealthDegraded)
	deferred := c.BrickIn(volume)
	require.False(s, deferred.Provisioned, "the brick of c is provisioned")
	require.GreaterOrEqual(s, deferred.Claim, uint64(pool.GiB))
	require.Equal(s, deferred.Claim, a.DeviceOf(c).UsedSize, "the claim on the device of c")
	held("the volume is Degraded; the brick of c is not provisioned, but its space is claimed")

	say("A client mounts the volume and writes to it.")
	m := mount(p.Client, a)
	files := m.Write(1, fileCount)
	m.Unmount()
	held("%d files are written and synced", len(files))

	say("Host c gets its power back. Nobody tells it what to do; this command only waits.")
	c.PowerOn()
	cli(a, "volume wait data")
	cli(a, "volume status data")
	p.AwaitHealth("data", api.HealthHealthy)
	c.RequireFiles(deferred.Path, files)
	held("the volume is Healthy, and all %d checksums match directly on the brick of c", len(files))

	say("Host a loses power. The client mounts the volume anew, through c.")
	a.PowerOff()
	mount(p.Client, c).RequireFiles(files)
	held("all %d files read back with the right checksums", len(files))
	p.AwaitHealth("data", api.HealthDegraded)
	cli(c, "volume status data")
}

func say(text string) { fmt.Printf("\n== %s\n", text) }

func held(format string, args ...any) { fmt.Printf("\nOK: "+format+"\n", args...) }

func cli(peer *pool.Peer, command string) {
	fmt.Printf("\n%s# glustercli %s\n", peer.Name(), command)
	fmt.Print(peer.CLI(strings.Fields(command)...))
}

func mount(client *pool.Node, server *pool.Peer) *pool.Mount {
	m := client.Mount(server, "data")
	fmt.Printf("\n%s# mount -t glusterfs %s:/data %s\n", client.Name(), server.Name(), m.Dir)
	return m
}
