package option

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
	"github.com/bricklayer-storage/bricklayer/state"
)

// extreme is the lowest or highest value that an option is said to take.
func extreme(c *Catalog, e *entry, high bool) string {
	pick := func(lowest, highest string) string {
		if high {
			return highest
		}
		return lowest
	}
	switch {
	case e.key.Toggles(), e.key.Name == "ctime":
		return "on"
	case e.key.String() == "cluster/disperse.eager-lock":
		return "off" // sharding is on
	case e.key.Name == "read-subvolume-index":
		return pick("-1", "2")
	case e.key.Name == "aggregate-size":
		return pick("0", "1GB")
	case e.key.Name == "cache-size" && math.IsInf(e.Max, 1):
		return pick(fmt.Sprintf("%.0f", e.Min), fmt.Sprint(c.memory))
	case len(e.Values) > 0:
		return pick(e.Values[0], e.Values[len(e.Values)-1])
	case strings.HasPrefix(e.Default, "0") && len(e.Default) > 1:
		return pick("0", "777")
	}
	switch e.Type {
	case xlator.Bool:
		return pick("off", "on")
	case xlator.Int, xlator.Time, xlator.Size:
		limit := float64(1 << 53)
		if e.HasMax {
			limit = min(limit, e.Max)
		}
		return pick(fmt.Sprintf("%.0f", e.Min), fmt.Sprintf("%.0f", limit))
	case xlator.Percent:
		return pick("0", "99.5%")
	case xlator.PercentOrSize:
		return pick("0", "8PB")
	case xlator.AddressList:
		return pick("192.0.2.7", "192.*,192.*.2.*,192.0.2.0/24,2001:db8::1,host-1.example,h")
	case xlator.PriorityList:
		return pick("*:1", "*.jpg:9999,*:1")
	case xlator.Path:
		return "/run"
	}
	return pick("x", "1234567")
}

func TestGlusterFSStartsWithEveryOptionAtEitherEndOfItsRange(t *testing.T) {
	c := installed(t)
	for _, kind := range []state.SubvolKind{state.Replicate, state.Disperse} {
		for _, high := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " high=", high), func(t *testing.T) {
				l := volfile.Layout{Volume: volume(kind)}
				l.Volume.ID, l.Volume.State, l.Volume.Login = uuid.New(), state.Stopped, state.Login{Username: "u", Password: "p"}
				for i := range l.Volume.Subvols[0].Slots {
					b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, Host: "127.0.0.1", Path: filepath.Join(t.TempDir(), "brick")}
					l.Bricks = append(l.Bricks, b)
					l.Volume.Subvols[0].Slots[i] = state.Slot{Name: fmt.Sprint("data-client-", i), BrickRef: b.BrickRef}
				}
				asked := values{}
				for _, e := range c.offered() {
					if !strings.HasPrefix(e.key.Kind, "cluster/") || e.key.Kind == "cluster/distribute" || e.key.Kind == "cluster/"+string(kind) {
						asked[e.key.String()] = extreme(c, e, high)
					}
				}
				l.Volume = set(t, c, l.Volume, asked)
				require.Greater(t, len(l.Volume.Options), 150)

				require.NoError(t, os.Mkdir(l.Bricks[0].Path, 0o755))
				require.NoError(t, brickroot.Prepare(l.Bricks[0].Path, l.Volume.ID))
				for _, graph := range []func(volfile.Layout) (string, error){
					volfile.Client, volfile.SelfHeal,
					func(l volfile.Layout) (string, error) { return volfile.Brick(l.Volume, l.Bricks[0], false) },
				} {
					text, err := graph(l)
					require.NoError(t, err)
					requireStarts(t, text)
				}
			})
		}
	}
}

// requireStarts runs a volfile until GlusterFS has started every translator.
func requireStarts(t *testing.T, text string) {
	t.Helper()
	dir := t.TempDir()
	file, log := filepath.Join(dir, "graph.vol"), filepath.Join(dir, "log")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	cmd := exec.CommandContext(t.Context(), "glusterfsd", "--no-daemon", "--volfile", file, "--log-file", log,
		"--xlator-option", "*-server.listen-port=49200")
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // the log tells how it fared
	}()
	defer func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	}()
	for deadline := time.After(time.Minute); ; {
		select {
		case <-time.After(10 * time.Millisecond):
			if logged, _ := os.ReadFile(log); strings.Contains(string(logged), "Final graph:") {
				return
			}
			continue
		case <-ended:
		case <-deadline:
		}
		logged, _ := os.ReadFile(log)
		require.FailNow(t, "GlusterFS did not start", "%s", bytes.Join(regexp.MustCompile(`.*\] [WEC] \[.*`).FindAll(logged, -1), []byte("\n")))
	}
}
