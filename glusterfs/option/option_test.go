package option

import (
	"cmp"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

type values = map[string]string

type fakePool struct{ groups []state.OptionGroup }

func (p fakePool) OptionGroups() []state.OptionGroup { return p.groups }

func (fakePool) Policy() state.Policy { return state.Policy{NoMultiplex: true} }

func (fakePool) Peers() []state.Peer {
	return []state.Peer{{Presence: state.Presence{Name: "alpha", ClientAddress: "10.0.0.1:24007"}}}
}

func installed(t *testing.T) *Catalog {
	t.Helper()
	testns.Require(t, "glusterfsd")
	c, err := new(Installed).Catalog(t.Context())
	require.NoError(t, err)
	return c
}

func volume(kind state.SubvolKind) state.Volume {
	subvol := state.Subvol{Name: "data-subvol", Kind: kind, Slots: make([]state.Slot, 3)}
	switch kind {
	case state.Distribute:
		subvol.Slots = subvol.Slots[:1]
	case state.Disperse:
		subvol.Redundancy = 1
	}
	return state.Volume{Name: "data", State: state.Started, Subvols: []state.Subvol{subvol}}
}

func set(t *testing.T, c *Catalog, v state.Volume, asked values) state.Volume {
	t.Helper()
	outcome, err := c.Set(fakePool{}, v, asked, Allow{Advanced: true})
	require.NoError(t, err, asked)
	v.Options = outcome.Options
	return v
}

func TestEverySpellingIsStoredInOneForm(t *testing.T) {
	c := installed(t)
	for asked, want := range map[string]string{
		"cluster.eager-lock=Disable":                 "cluster/replicate.eager-lock=off",
		"replicate.eager-lock=no":                    "cluster/replicate.eager-lock=off",
		"cluster/afr.eager-lock=TRUE":                "cluster/replicate.eager-lock=on",
		"client.replicate.eager-lock=0":              "client.cluster/replicate.eager-lock=off",
		"brick.posix.brick-uid=010":                  "storage/posix.brick-uid=10",
		"storage.owner-uid=-1":                       "storage/posix.brick-uid=-1",
		"storage.create-mask=755":                    "storage/posix.create-mask=0755",
		"performance.write-behind=off":               "performance/write-behind.write-behind=off",
		"performance/io-cache=on":                    "performance/io-cache.io-cache=on",
		"performance.stat-prefetch=off":              "performance/md-cache.md-cache=off",
		"performance.client-io-threads=on":           "performance/io-threads.io-threads=on",
		"performance.strict-o-direct=on":             "performance/write-behind.strict-O_DIRECT=on",
		"performance.write-behind-window-size=1.5 m": "performance/write-behind.cache-size=1536KB",
		"performance.cache-size=64MiB":               "performance/quick-read.cache-size=64MB",
		"network.ping-timeout=20s":                   "protocol/client.ping-timeout=20",
		"client.keepalive-time=7":                    "protocol/client.transport.socket.keepalive-time=7",
		"auth.allow=10.*, 192.0.2.0/24,host-1,::1":   "protocol/server.auth.allow=10.*,192.0.2.0/24,host-1,::1",
		"features.read-only=yes":                     "features/read-only.read-only=on",
		"features.ctime=off":                         "storage/posix.ctime=off",
		"cluster.self-heal-daemon=disable":           "cluster/replicate.self-heal-daemon=off",
		"cluster.data-self-heal=true":                "cluster/replicate.data-self-heal=on",
		"cluster.min-free-disk=5":                    "cluster/distribute.min-free-disk=5%",
		"diagnostics.brick-log-level=debug":          "debug/io-stats.brick-log-level=DEBUG",
	} {
		name, value, _ := strings.Cut(asked, "=")
		key, stored, _ := strings.Cut(want, "=")
		v := set(t, c, volume(state.Replicate), values{name: value})
		assert.Equal(t, values{key: stored}, v.Options, asked)

		outline, err := volfile.OutlineOf(v)
		require.NoError(t, err)
		written := cmp.Or(values{"auth.allow": "10.*.*.*,192.0.2.*,host-1,::1"}[name], stored)
		assert.Equal(t, written, outline.Value(volfile.ParseKey(key)), "%s reaches a volfile", asked)
		got, err := c.Get(fakePool{}, v, name)
		require.NoError(t, err)
		assert.Equal(t, []any{key, stored, true}, []any{got.Key, got.Value, got.Modified})
		left, err := c.Reset(fakePool{}, v, []string{name}, false)
		require.NoError(t, err)
		assert.Empty(t, left, asked)
	}
	v := set(t, c, volume(state.Disperse), values{"cluster.self-heal-daemon": "off"})
	assert.True(t, volfile.SelfHealOff(v))
}

func TestWhatWouldFailOrDoNothingIsRefusedWithItsReason(t *testing.T) {
	c := installed(t)
	for asked, reason := range map[string]string{
		"performance.write-behnd=on":          `did you mean "performance.write-behind"`,
		"cluster.ping-timeout=5":              "did you mean",
		"zzz=on":                              "is unknown; ",
		"posix.directory=/tmp":                "cut the volume off",
		"cluster.dht-xattr-name=x":            "cut the volume off",
		"client.remote-host=h":                "cut the volume off",
		"replicate.afr-pending-xattr=a":       "lose track",
		"replicate.thin-arbiter=h:/p":         "thin arbiters",
		"cluster.quorum-type=none":            "only auto",
		"features.quota=on":                   "in no graph",
		"features/trash.trash=on":             "in no graph",
		"cluster/replicate=off":               "the pool decides",
		"nfs.disable=off":                     "NFS",
		"performance.nfs.io-cache=on":         "NFS",
		"server.ssl=on":                       "TLS",
		"tls=on":                              "TLS",
		"profile.default.replicate=on":        "reserved",
		"profile.virt=maybe":                  "on or off",
		"group=nope":                          "profile.virt",
		"cluster.server-quorum-type=server":   "stock glusterd",
		"brick.write-behind=off":              "no brick graph",
		"disperse.eager-lock=off":             "of this type",
		"cluster.eager-lock=perhaps":          "on or off",
		"cluster.eager-lock=":                 "on or off",
		"network.ping-timeout=1014":           "from 0 to 1013",
		"performance.io-thread-count=0":       "from 1 to 64",
		"server.gid-timeout=-1":               "from 0",
		"storage.owner-uid=4294967296":        "to 2147483647",
		"storage.create-mask=0888":            "octal",
		"storage.batch-fsync-mode=fast":       "reverse-fsync",
		"storage.reserve=101%":                "percentage",
		"performance.aggregate-size=2MB":      "would exceed",
		"performance.cache-size=1PB":          "memory",
		"cluster.read-subvolume-index=3":      "0 to 2",
		"auth.allow=10.0.0.256":               "addresses",
		"auth.allow=fd00::/64":                "three zero groups",
		"auth.allow=2001:db8::":               "ends in",
		"auth.allow=2000::/3":                 "/4 or narrower",
		"auth.allow=volume":                   "addresses",
		"auth.reject=10.0.0.0/8":              "peer alpha",
		"server.keepalive-time=5":             "stop volume data",
		"performance.xattr-cache-list=a\nend": "one word",
	} {
		name, value, _ := strings.Cut(asked, "=")
		_, err := c.Set(fakePool{}, volume(state.Replicate), values{name: value}, Allow{Advanced: true})
		assert.ErrorContains(t, err, reason, asked)
	}
	_, err := c.Set(fakePool{}, volume(state.Replicate), values{"cluster.eager-lock": "on", "afr.eager-lock": "off"}, Allow{Advanced: true})
	require.ErrorContains(t, err, "different values")
	_, err = c.Set(fakePool{}, volume(state.Replicate), values{"cluster.full-lock": "off"}, Allow{})
	require.ErrorContains(t, err, "allow-advanced-options")
	_, err = c.Set(fakePool{}, volume(state.Replicate), values{"cluster.min-free-disk": "1%"}, Allow{})
	require.NoError(t, err)
	_, err = c.Reset(fakePool{}, volume(state.Replicate), []string{"cluster.eager-lock"}, false)
	require.ErrorContains(t, err, "not set")
}

func TestDefaultsAreThoseOfTheVolfiles(t *testing.T) {
	c := installed(t)
	for name, want := range map[string]string{
		"network.ping-timeout": "42", "performance/write-behind": "on", "performance/io-cache": "off", "auth.allow": "*",
		"cluster.heal-timeout": "60", "cluster.data-self-heal": "off", "cluster.self-heal-daemon": "on", "cluster.quorum-type": "auto",
		"performance.aggregate-size": "0",
	} {
		got, err := c.Get(fakePool{}, volume(state.Replicate), name)
		require.NoError(t, err)
		assert.Equal(t, []any{want, want, false}, []any{got.Value, got.Default, got.Modified}, name)
	}
}

func TestBuiltInGroupsAreWholeAndApplyToEveryKindOfVolume(t *testing.T) {
	c := installed(t)
	for i, g := range c.Groups(nil) {
		assert.Len(t, g.Options, len(builtIn()[i].Options), g.Name)
		for _, kind := range []state.SubvolKind{state.Distribute, state.Replicate, state.Disperse} {
			v := set(t, c, volume(kind), values{g.Name: "on"})
			require.NotEmpty(t, v.Options)
			left := set(t, c, v, values{g.Name: "off"}).Options
			assert.Equal(t, v.Options[shardKey], left[shardKey], "sharding stays")
			delete(left, shardKey)
			assert.Empty(t, left, g.Name)
		}
	}
	v := set(t, c, volume(state.Replicate), values{"group": "db-workload", "client.event-threads": "3"})
	assert.Equal(t, "3", v.Options["protocol/client.event-threads"], "an option wins over a group")
}

func TestMandatoryLocksReachDispersedBricksOnlyAsTheyStart(t *testing.T) {
	c, v, forced := installed(t), volume(state.Disperse), values{"locks.mandatory-locking": "forced"}
	v.State = state.Started
	_, err := c.Set(fakePool{}, v, forced, Allow{Advanced: true})
	require.ErrorContains(t, err, "stop volume")
	v.State = state.Stopped
	require.True(t, volfile.BarsSerializer(set(t, c, v, forced)))
}

func TestShardingStaysOnOnceTheVolumeMayHoldData(t *testing.T) {
	c := installed(t)
	v := set(t, c, volume(state.Replicate), values{"features.shard": "on", "cluster.eager-lock": "off"})
	v.Options["features/gone.old"] = "on"
	before := maps.Clone(v.Options)
	_, err := c.Set(fakePool{}, v, values{"features.shard": "off"}, Allow{Advanced: true})
	require.ErrorContains(t, err, "must stay on")
	_, err = c.Reset(fakePool{}, v, []string{"features.shard"}, true)
	require.ErrorContains(t, err, "must stay on")
	left, err := c.ResetAll(fakePool{}, v, true)
	require.NoError(t, err)
	assert.Equal(t, values{shardKey: "on"}, left)
	assert.Equal(t, before, v.Options, "the record is not changed in place")

	v.State = state.Created
	left, err = c.ResetAll(fakePool{}, v, false)
	require.NoError(t, err)
	assert.Empty(t, left)
}
