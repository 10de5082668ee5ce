package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// Two bricks know that the third is behind. One of them is replaced, and then
// the other goes away: no brick that answers blames the third any more.
func TestASurvivorDoesNotPassForWholeBecauseItsAccuserWasReplaced(t *testing.T) {
	p := sparePool(t, 5, "0")
	p.SetMultiplex(false)
	peers := byVote(p)
	behind, first, second := peers[0], peers[3], peers[4]
	created := behind.CreateStarted(placedOn(pool.Replica3("data"), behind, first, second))
	setOptions(t, behind, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	fault := behind.Break("glusterfsd")
	behind.Kill(behind.AwaitBrickOnline("data").PID)
	files := fill(p, behind, "data", 1)
	fault.Mend()
	behind.AwaitBrickOnline("data")

	replaceBrick(t, behind, first.BrickIn(created))
	awaitHeld(t, behind, "data", api.ReasonRepairHeld, "cluster.self-heal-daemon")
	second.PowerOff()
	p.AwaitLiveness()
	require.Contains(t, refusedReplacement(t, behind, second.BrickIn(created), false), "may lack writes")

	second.PowerOn()
	setOptions(t, behind, "data", map[string]string{"cluster.self-heal-daemon": "on"})
	behind.RequireFiles(behind.BrickIn(p.AwaitHealth("data", api.HealthHealthy)).Path, files)
}

func TestASurvivorThatWasWholeWhenARebuildBeganFillsASecondBrickToo(t *testing.T) {
	p := sparePool(t, 5, "0")
	peers := byVote(p)
	whole, first, second := peers[0], peers[3], peers[4]
	created := whole.CreateStarted(placedOn(pool.Replica3("data"), whole, first, second))
	files := writeThrough(p, whole, "data", 1)
	p.AwaitHealth("data", api.HealthHealthy)
	setOptions(t, whole, "data", map[string]string{"cluster.self-heal-daemon": "off"})

	replaceBrick(t, whole, first.BrickIn(created))
	awaitHeld(t, whole, "data", api.ReasonRepairHeld, "cluster.self-heal-daemon")
	second.PowerOff()
	p.AwaitLiveness()
	replaceBrick(t, whole, second.BrickIn(created))

	setOptions(t, whole, "data", map[string]string{"cluster.self-heal-daemon": "on"})
	p.AwaitHealth("data", api.HealthHealthy)
	loseAndReadBack(p, whole, peers[1], "data", files)
}
