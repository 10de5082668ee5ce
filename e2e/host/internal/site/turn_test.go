//go:build docker

package site_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

func TestContainersThatLosePowerTogetherLeaveTheirNetworkOneByOne(t *testing.T) {
	t.Setenv("BRICKLAYER_DRIVER", "container")
	n, hosts := newHosts(t, "a", "b", "c", "d")
	since := time.Now().Format(time.RFC3339Nano)
	var cuts sync.WaitGroup
	for _, h := range hosts {
		cuts.Go(func() { assert.NoError(t, h.PowerOff()) })
	}
	cuts.Wait()

	events, err := exec.Command("docker", "events", "--since", since, "--until", time.Now().Format(time.RFC3339Nano),
		"--format", "{{.Action}} {{.Actor.Attributes.name}}").Output()
	require.NoError(t, err)
	var seen []string
	for event := range strings.Lines(string(events)) {
		action, name, _ := strings.Cut(event, " ")
		if strings.HasPrefix(name, filepath.Base(site.ScratchOf(n))) && (action == "die" || action == "disconnect") {
			seen = append(seen, action)
		}
	}
	require.Equal(t, slices.Repeat([]string{"die", "disconnect"}, len(hosts)), seen)
}
