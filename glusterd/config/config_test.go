package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func load(t *testing.T, file string, args ...string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "glusterd2.toml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	Declare(flags)
	require.NoError(t, flags.Parse(append(args, "--config", path)))
	return Load(flags)
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("GD2_LEASE_TTL", "7s")
	t.Setenv("GD2_UNKNOWN_GRACE", "7s")
	t.Setenv("GD2_RESTAUTH", "false")
	cfg, err := load(t, "lease-ttl = '9s'\nunknown-grace = '9s'\nnot-ready-grace = '9s'\n", "--lease-ttl", "3s")
	require.NoError(t, err)
	require.Equal(t, 3*time.Second, cfg.Timing.Lease)
	require.Equal(t, 7*time.Second, cfg.Timing.UnknownGrace)
	require.Equal(t, 9*time.Second, cfg.Timing.NotReadyGrace)
	require.False(t, cfg.RESTAuth)
}

func TestAFileSavedOnWindowsReadsAsTheCleanOneDoes(t *testing.T) {
	cfg, err := load(t, "\ufeffpeeraddress = 'Node1:9'\r\nnoembed = true\r\netcdendpoints = ['http://a:1', 'http://b:1']\r\nleasettl = 1\r\n")
	require.NoError(t, err)
	require.Equal(t, "node1:9", cfg.Peer.String())
	require.Equal(t, []string{"http://a:1", "http://b:1"}, cfg.External.Endpoints)
	require.Equal(t, []string{`the configuration file has the unknown key "leasettl", which is ignored; did you mean "lease-ttl"?`}, cfg.Warnings)

	cfg, err = load(t, "\xff\xfe"+strings.Join(strings.Split("restauth = 'no'\r\n", ""), "\x00")+"\x00")
	require.NoError(t, err)
	require.False(t, cfg.RESTAuth)
}

func TestASwitchTakesTheUsualWordsWhereverItIsSet(t *testing.T) {
	for word, on := range map[string]bool{"on": true, "True": true, "yes": true, "y": true, "N": false, "ENABLE": true, "off": false, "false": false, "No": false, "disable": false} {
		for file, flag := range map[string]string{
			"restauth = " + word + " # why\r\n": "--loglevel=info",
			"restauth = '" + word + "'":         "--loglevel=info",
			"":                                  "--restauth=" + word,
		} {
			cfg, err := load(t, file, flag)
			require.NoError(t, err, file)
			require.Equal(t, on, cfg.RESTAuth, "%q with %s", file, flag)
		}
	}
}

func TestASettingInATableIsReported(t *testing.T) {
	cfg, err := load(t, "[etcd]\nnoembed = true")
	require.NoError(t, err)
	require.Len(t, cfg.Warnings, 1)
	require.Contains(t, cfg.Warnings[0], "remove the line [etcd]")
}

func TestAnEmptyJoinFlagDoesNotStartALonePool(t *testing.T) {
	_, err := load(t, "", "--join", "")
	require.ErrorContains(t, err, "no join token")
}

func TestAValueThatCannotBeReadIsRefusedByName(t *testing.T) {
	for file, want := range map[string]string{
		"lease-ttl = 5":          `setting lease-ttl: "5" is not a duration`,
		"restauth = 'maybe'":     `setting restauth: "maybe"`,
		"brick-ports = '9-1'":    "setting brick-ports",
		"peeraddress = 'a b'":    "setting peeraddress",
		"store-quota = '1K'":     "setting store-quota",
		"loglevel = 'loud'":      "write debug, info",
		"backup-keep = 0":        "setting backup-keep",
		"cert-file = '/nowhere'": "setting cert-file with key-file",
		"rundir = ''":            "setting rundir",
		"\nlease-ttl = 5s":       "line 2",
		"not toml":               "the configuration file",
	} {
		_, err := load(t, file)
		require.ErrorContains(t, err, want)
	}
}

func TestEtcdListensOnThePeerAddressUnlessToldOtherwise(t *testing.T) {
	cfg, err := load(t, "", "--peeraddress", "10.0.0.1:24008", "--etcdcurls", "http://0.0.0.0:99")
	require.NoError(t, err)
	require.Equal(t, "10.0.0.1:2380", cfg.EtcdPeer.String())
	require.Equal(t, "0.0.0.0:99", cfg.EtcdClient.String())

	here := cfg.Advertised().Presence("")
	require.Equal(t, "10.0.0.1:99", here.EtcdClientAddress)
	require.Equal(t, "10.0.0.1:24007", here.ClientAddress)
}

func TestAnAdvertisedAddressHasThePortThatIsBound(t *testing.T) {
	cfg, err := load(t, "", "--peeraddress", ":9", "--advertise-peeraddress", "Outside", "--advertise-clientaddress", "[fd00::1]:7")
	require.NoError(t, err)
	here := cfg.Advertised().Presence("")
	require.Equal(t, []string{"outside:9", "outside:2380", "[fd00::1]:7"}, []string{here.PeerAddress, here.EtcdPeerAddress, here.ClientAddress})
}

func TestANumberWithLeadingZerosIsDecimal(t *testing.T) {
	flags := settings()
	require.NoError(t, flags.Parse([]string{"--backup-keep", "010", "--eventsttl", "090"}))
	cfg, err := Load(flags)
	require.NoError(t, err)
	require.Equal(t, 10, cfg.BackupKeep)
	require.Equal(t, 90*time.Second, cfg.EventsTTL)
}
