package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

func TestADispersedDirectoryThatNeverRestsIsNamedAndHealsInAPause(t *testing.T) {
	p, a, _, c := threePeers(t)
	a.CreateStarted(disperse3("spread"))
	// With no heal, the directory cannot catch up in a chance pause.
	setOptions(t, a, "spread", map[string]string{"cluster.self-heal-daemon": "off"})
	writer := p.Client.Mount(a, "spread").StartWriter(1)
	c.PowerOff()
	writer.AwaitProgress()
	c.PowerOn()
	p.AwaitLiveness()
	awaitHeld(t, a, "spread", api.ReasonHealPending, `The directory "/seed-1" is being changed`)

	setOptions(t, a, "spread", map[string]string{"cluster.self-heal-daemon": "on"})
	writer.AwaitProgress()
	files := writer.Stop()
	require.Empty(t, p.AwaitHealth("spread", api.HealthHealthy).Health.Reasons)
	loseAndReadBack(p, a, c, "spread", files)
}
