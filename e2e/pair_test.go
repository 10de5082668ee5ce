package e2e

import (
	"testing"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestTheSilentOneOfTwoReplicasIsNotGivenUpForOneThatIsBehind(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "pair", Size: pool.VolumeSize, Replica: 2}, a, b))
	pid, fault := a.AwaitBrickOnline("pair").PID, a.Break("glusterfsd")
	a.Kill(pid)
	mount := p.Client.Mount(c, "pair")
	files := mount.Write(1, 3)
	mount.Unmount()
	b.PowerOff()
	p.AwaitLiveness()
	fault.Mend()
	a.AwaitBrickOnline("pair")

	replaceBrick(t, a, b.BrickIn(volume))
	awaitHeld(t, a, "pair", api.ReasonRepairHeld, "b, which has the old brick, is offline")
	b.PowerOn()
	p.AwaitHealth("pair", api.HealthHealthy)
	readBack(p, a, "pair", files)
}
