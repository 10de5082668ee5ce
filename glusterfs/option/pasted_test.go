package option

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

func pairsIn(text string) values {
	asked := values{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		asked[name] = value
	}
	return asked
}

func TestAValueThatIsTrueAlreadyIsTakenAndItsOppositeIsExplained(t *testing.T) {
	c, v := installed(t), volume(state.Replicate)
	for _, row := range [][4]string{
		{"nfs.disable", "true", "off", "NFS-Ganesha"},
		{"transport.address-family", "inet", "inet6", "addresses of the peers"},
		{"storage.fips-mode-rchecksum", "on", "off", "healing"},
		{"cluster.granular-entry-heal", "enable", "disable", "healing"},
		{"user.cifs", "off", "on", "smb.conf"},
		{"server.allow-insecure", "on", "off", "unprivileged ports"},
		{"performance.parallel-readdir", "off (DEFAULT)", "on", "arrangement"},
		{"cluster.server-quorum-type", "off", "server", "quorum of its own bricks"},
		{"features.quota", "off", "on", "in no graph"},
		{"features.barrier", "disable", "enable", "in no graph"},
		{"features.scrub", "Inactive", "Active", "in no graph"},
		{"cluster.enable-shared-storage", "disable", "enable", "stock glusterd"},
		{"cluster.brick-multiplex", "off", "on", "volume set all"},
		{"client.ssl", "off", "on", "TLS"},
	} {
		name, same, opposite, reason := row[0], row[1], row[2], row[3]
		outcome, err := c.Set(fakePool{}, v, values{name: same}, Allow{})
		require.NoError(t, err)
		assert.Empty(t, outcome.Options, name)
		assert.Contains(t, strings.Join(outcome.Notes, "\n"), "true already, so not stored: "+name)

		shown, err := c.Get(fakePool{}, v, name)
		require.NoError(t, err)
		_, err = c.Set(fakePool{}, v, values{name: opposite}, Allow{Advanced: true})
		require.ErrorContains(t, err, reason)
		require.ErrorContains(t, err, "Leave it out, or give "+shown.Value)
	}
	_, err := c.Set(fakePool{}, v, pairsIn("posix.directory=/brick user.smb=on zzz=1"), Allow{})
	require.Error(t, err)
	assert.Regexp(t, "posix.directory.*Also.*user.smb.*Also.*zzz", err.Error(), "one answer names every refusal")

	v.Subvols[0].Slots = v.Subvols[0].Slots[:2]
	v = set(t, c, v, values{"cluster.quorum-type": "auto"})
	assert.Empty(t, set(t, c, v, values{"cluster.quorum-type": "none"}).Options, "that is the default of two replicas")
}

func TestEveryStockNameWorksInItsShortFormAndTakesTheValueThatItShows(t *testing.T) {
	c, v := installed(t), volume(state.Replicate)
	assert.Equal(t, values{"performance/io-threads.thread-count": "32"}, set(t, c, v, values{"io-thread-count": "32"}).Options)
	assert.Equal(t, values{"brick.debug/io-stats.sys-log-level": "ERROR"}, set(t, c, v, values{"brick-sys-log-level": "error"}).Options)
	_, err := c.Set(fakePool{}, v, values{"event-threads": "4"}, Allow{})
	require.ErrorContains(t, err, "client.event-threads and for server.event-threads")

	assert.Empty(t, set(t, c, v, values{"performance.cache-priority": "(DEFAULT)"}).Options, "stock shows an empty default so")

	taken := 0
	for word, names := range c.short {
		for _, name := range names {
			shown, err := c.Get(fakePool{}, v, name)
			if err != nil {
				require.ErrorAs(t, err, new(notOffered), name)
				continue
			}
			if len(names) == 1 && c.names[word] == nil {
				name = word
			}
			if shown.Value == "" {
				shown.Value = unset
			}
			_, err = c.Set(fakePool{}, v, values{name: shown.Value}, Allow{Advanced: len(c.names[name]) > 1})
			assert.NoError(t, err)
			taken++
		}
	}
	assert.Greater(t, taken, 200)
}

func TestEachLineOfStocksGroupsHoldsAfterwardsOrIsNamedInANote(t *testing.T) {
	c := installed(t)
	// A bind mount shows what the tests' own /var/lib/glusterd covers.
	lib, err := os.MkdirTemp("/run", "lib")
	require.NoError(t, err)
	require.NoError(t, unix.Mount("/var/lib", lib, "", unix.MS_BIND, ""))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(lib, 0)) })
	files, err := filepath.Glob(lib + "/glusterd/groups/*")
	require.NoError(t, err)
	require.NotEmpty(t, files, "glusterfs-server installs them")
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		v := volume(state.Replicate)
		outcome, err := c.Set(fakePool{}, v, values{"group": filepath.Base(file)}, Allow{})
		require.NoError(t, err)
		v.Options = outcome.Options
		for name, value := range pairsIn(string(text)) {
			shown, err := c.Get(fakePool{}, v, name)
			require.NoError(t, err)
			if !holds(name, shown.Value, value) {
				assert.Regexp(t, "unlike stock's.*"+name, strings.Join(outcome.Notes, "\n"), file)
			}
		}
	}
}

func TestWhatTuningGuidesSetNeedsNoFlag(t *testing.T) {
	c := installed(t)
	for _, name := range everyday() {
		assert.NotEmpty(t, c.names[name], name)
	}
	for guide, text := range map[string]string{
		"a new stock volume": `cluster.granular-entry-heal=on storage.fips-mode-rchecksum=on transport.address-family=inet nfs.disable=on
			performance.client-io-threads=off`,
		"oVirt": `group=virt storage.owner-uid=36 storage.owner-gid=36 network.ping-timeout=30 performance.strict-o-direct=on
			network.remote-dio=off cluster.granular-entry-heal=enable server.allow-insecure=on auth.allow=* user.cifs=off`,
		"Samba": `group=samba storage.batch-fsync-delay-usec=0 performance.stat-prefetch=on user.smb=disable server.allow-insecure=on
			performance.cache-samba-metadata=on performance.xattr-cache-list=security.NTACL`,
		"databases": `performance.open-behind=on performance.write-behind=off performance.flush-behind=off performance.strict-o-direct=on
			performance.quick-read=off performance.read-after-open=yes cluster.consistent-metadata=on`,
		"small files": `group=metadata-cache cluster.lookup-optimize=on cluster.readdir-optimize=on client.event-threads=4 server.event-threads=4
			performance.cache-size=256MB performance.io-thread-count=32 performance.qr-cache-timeout=600 network.inode-lru-limit=90000
			performance.write-behind-window-size=4MB performance.io-cache=on performance.cache-max-file-size=2MB nfs.acl=off`,
	} {
		_, err := c.Set(fakePool{}, volume(state.Replicate), pairsIn(text), Allow{})
		assert.NoError(t, err, guide)
	}
}

type sharingPool struct{ fakePool }

func (sharingPool) Policy() state.Policy { return state.Policy{} }

func TestAnOptionThatGivesUpAProtectionOrWaitsSaysSo(t *testing.T) {
	c := installed(t)
	for asked, note := range map[string]string{
		"client.strict-locks=off":             "goes on writing",
		"network.ping-timeout=10":             "about 5 s",
		"group=metadata-cache":                "with performance.md-cache-timeout 600, a name",
		"cluster.favorite-child-policy=mtime": "discards",
		"storage.health-check-interval=30":    "disk is full",
		"server.event-threads=4":              "next starts",
		"md-cache-timeout=600":                "counts as 60",
		"performance.cache-invalidation=on":   "until features.cache-invalidation is on",
		"performance.io-cache-size=8MB":       "until performance/io-cache is on",
		"server.anonuid=1":                    "root-squash",
		"cluster.min-free-disk=1%":            "second subvolume",
		"disperse.eager-lock=on":              "skipped",
		"auth.allow=192.0.2.*":                "",
		"network.ping-timeout=60":             "",
	} {
		v := volume(state.Replicate)
		if asked == "server.anonuid=1" {
			v.State = state.Stopped
		}
		outcome, err := c.Set(sharingPool{}, v, pairsIn(asked), Allow{Advanced: true})
		require.NoError(t, err)
		assert.Contains(t, strings.Join(outcome.Notes, "\n"), note, asked)
		assert.Equal(t, note == "", len(outcome.Notes) == 0, asked)
	}

	_, err := c.Set(fakePool{}, volume(state.Disperse), pairsIn("features.shard=on disperse.eager-lock=on"), Allow{Advanced: true})
	require.ErrorContains(t, err, "wrong file size")

	outline, err := volfile.OutlineOf(set(t, c, volume(state.Replicate), values{"client.send-gids": "on"}))
	require.NoError(t, err)
	assert.Equal(t, "false", outline.Value(volfile.Key{Graph: volfile.HealGraph, Kind: "protocol/client", Name: "send-gids"}),
		"the pool still knows its self-heal daemon")
}

// A volfile that departs from GlusterFS's default does so for a reason.
func TestReturningToGlusterFSsDefaultWhereThePoolHasItsOwnIsNeverSilent(t *testing.T) {
	c := installed(t)
	plain := pairsIn("heal-timeout janitor-sleep-duration max-hardlinks transport.listen-backlog transport.socket.keepalive-interval " +
		"transport.socket.keepalive-count")
	for _, kind := range []state.SubvolKind{state.Replicate, state.Disperse} {
		v := volume(kind)
		v.State = state.Stopped
		w, err := c.viewOf(v)
		require.NoError(t, err)
		for _, e := range c.offered() {
			stock, err := e.normalise(e.Default)
			if _, harmless := plain[e.key.Name]; harmless || err != nil || e.key.Toggles() || stock == w.defaultOf(e.key) {
				continue
			}
			outcome, err := c.Set(fakePool{}, v, values{e.key.String(): stock}, Allow{Advanced: true})
			assert.True(t, err != nil || len(outcome.Notes) > 0, "%s %s", e.key, stock)
		}
	}
}
