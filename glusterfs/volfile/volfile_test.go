package volfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func layout(kind state.SubvolKind, subvols, width int) Layout {
	l := Layout{Volume: state.Volume{ID: uuid.UUID{0: 0xaa}, Name: "data", Login: state.Login{Username: "user", Password: "secret"}}}
	l.Format = state.Format
	for i := range subvols {
		s := state.Subvol{Name: fmt.Sprintf("data-%s-%d", kind, i), Kind: kind}
		if kind == state.Disperse {
			s.Redundancy = 1
		}
		for range width {
			n := len(l.Bricks)
			ref := state.BrickRef{ID: uuid.UUID{0: 0xbb, 15: byte(n)}, PeerID: uuid.UUID{0: 0xcc, 15: byte(n)}}
			s.Slots = append(s.Slots, state.Slot{Name: fmt.Sprint("data-client-", n), BrickRef: ref})
			l.Bricks = append(l.Bricks, state.Brick{BrickRef: ref, Host: fmt.Sprint("192.0.2.", n+1), Path: fmt.Sprintf("/bricks/%d/brick", n)})
		}
		l.Volume.Subvols = append(l.Volume.Subvols, s)
	}
	return l
}

func lastBrick(l Layout) (string, error) {
	b := l.Bricks[len(l.Bricks)-1]
	return Brick(l.Volume, b, NeedsSerializer(l.Volume, b, state.Format))
}

func TestOnlyDispersedBricksStartWithASerializerAndOnlyOnceNoOlderDaemonCanServeThem(t *testing.T) {
	for kind, want := range map[state.SubvolKind]bool{state.Distribute: false, state.Disperse: true, state.Replicate: false} {
		l := layout(kind, 1, 3)
		assert.Equal(t, want, NeedsSerializer(l.Volume, l.Bricks[0], state.Format), kind)
		assert.False(t, NeedsSerializer(l.Volume, l.Bricks[0], state.FirstFormat), kind)
	}
}

func TestAVolumesOptionsForLocksLeaveTheSerializersAlone(t *testing.T) {
	l := layout(state.Disperse, 1, 3)
	l.Volume.Options = map[string]string{"features/locks.revocation-secs": "5"}
	text, err := lastBrick(l)
	require.NoError(t, err)
	_, clients, _ := strings.Cut(text, "volume data-locks\n")
	assert.Contains(t, clients, "revocation-secs")
	assert.Equal(t, 1, strings.Count(text, "revocation-secs"))

	l.Volume.Options["features/locks.mandatory-locking"] = "optimal"
	assert.False(t, NeedsSerializer(l.Volume, l.Bricks[0], state.Format))
}

// Run with UPDATE_GOLDEN=1 to rewrite the files, and read the difference.
func TestVolfilesMatchGoldenFiles(t *testing.T) {
	arbiter := layout(state.Replicate, 1, 3)
	arbiter.Volume.Subvols[0].Slots[2].Arbiter = true
	plain := layout(state.Distribute, 2, 1)
	plain.Bricks[1].Host = "2001:db8::2"
	plain.ClientPorts = map[uuid.UUID]int{plain.Bricks[0].PeerID: 24007, plain.Bricks[1].PeerID: 25007}
	disperse := layout(state.Disperse, 1, 3)

	for name, c := range map[string]struct {
		make   func(Layout) (string, error)
		layout Layout
	}{
		"distribute-client":   {Client, plain},
		"replica-2x2-trusted": {TrustedClient, layout(state.Replicate, 2, 2)},
		"arbiter-heal":        {SelfHeal, arbiter},
		"arbiter-brick":       {lastBrick, arbiter},
		"disperse-client":     {Client, disperse},
		"disperse-brick":      {lastBrick, disperse},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.make(c.layout)
			require.NoError(t, err)
			file := filepath.Join("testdata", name+".vol")
			if os.Getenv("UPDATE_GOLDEN") != "" {
				require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
			}
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.Equal(t, string(want), got)
		})
	}
}

func TestPublicVolfileHoldsNoLogin(t *testing.T) {
	text, err := Client(layout(state.Replicate, 1, 3))
	require.NoError(t, err)
	assert.NotContains(t, text, "secret")
	assert.NotContains(t, text, "username")
}

func TestUnusableRecordsAreRefused(t *testing.T) {
	for cause, spoil := range map[string]func(*Layout){
		"no record of brick": func(l *Layout) { l.Bricks = l.Bricks[1:] },
		"has no bricks":      func(l *Layout) { l.Volume.Subvols = nil },
		"must be the last":   func(l *Layout) { l.Volume.Subvols[0].Slots[0].Arbiter = true },
		"cannot run":         func(l *Layout) { l.Volume.Subvols[0].Kind = state.Disperse },
		"two translators":    func(l *Layout) { l.Volume.Subvols[0].Slots[1].Name = "data-client-0" },
		"comma":              func(l *Layout) { l.Volume.Subvols[0].Slots[1].Name = "a,b" },
		"remote-host":        func(l *Layout) { l.Bricks[0].Host = "h\noption a b" },
		"remote-subvolume":   func(l *Layout) { l.Bricks[0].Path = "/`date`" },
		"password":           func(l *Layout) { l.Volume.Login.Password = "secret word" },
	} {
		l := layout(state.Replicate, 1, 3)
		spoil(&l)
		_, err := TrustedClient(l)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestIDsParse(t *testing.T) {
	brick := BrickID(uuid.New())
	for text, want := range map[string]ID{
		"data": ClientID("data"), "/data": ClientID("data"), "/data.tcp": ClientID("data"),
		TrustedClientID("data").String(): TrustedClientID("data"), brick.String(): brick,
		FirstSubvolumeID("data").String(): FirstSubvolumeID("data"),
	} {
		got, err := ParseID(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "/", "../data", "brick.x", "trusted/", "a b", "/" + brick.String(), strings.Repeat("a", 256)} {
		_, err := ParseID(text)
		assert.Error(t, err, text)
	}
}

func FuzzValuesCannotChangeTheShapeOfAVolfile(f *testing.F) {
	f.Add("data", "host", "/bricks/a", "secret")
	f.Add("volume", "::1", "/bricks/é", "x")
	f.Add("a\nend-volume", "h option", "/a#b", "\"")
	f.Add("data", "`date`", "/a\rb", "option")
	f.Fuzz(func(t *testing.T, name, host, path, password string) {
		for _, render := range []func(Layout) (string, error){TrustedClient, FirstSubvolume, SelfHeal, lastBrick} {
			l := layout(state.Replicate, 1, 3)
			want, err := render(l)
			require.NoError(t, err)
			l.Volume.Name, l.Bricks[2].Host, l.Bricks[2].Path, l.Volume.Login.Password = name, host, path, password
			if got, err := render(l); err == nil {
				require.Equal(t, shape(want), shape(got))
				require.False(t, strings.ContainsAny(got, "\"`\\#\x00"))
			}
		}
	})
}

// shape gives the first word of each line, and the number of words.
func shape(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' }); len(words) > 0 {
			lines = append(lines, fmt.Sprint(words[0], len(words)))
		}
	}
	return lines
}

func TestClientsKeepTheFirstReleasesGraphUntilTheFormatRises(t *testing.T) {
	l := layout(state.Replicate, 1, 3)
	l.Volume.Options = map[string]string{"protocol/client.ping-timeout": "90"}
	risen, err := Client(l)
	require.NoError(t, err)
	assert.Contains(t, risen, "volume data-lookups\n")
	assert.NotContains(t, risen, "volume data\n")

	l.Format = state.FirstFormat
	mixed, err := Client(l)
	require.NoError(t, err)
	assert.NotContains(t, mixed, "data-lookups")
	assert.NotContains(t, mixed, "data-page-cache")
	assert.Contains(t, mixed, "volume data\n")
	assert.Contains(t, mixed, "option ping-timeout 90\n")
}
