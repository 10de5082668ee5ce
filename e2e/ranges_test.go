package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// requireAdmitted sets one option of the volume data, and requires that a mount
// from the client then works, or that the brick turns it away.
func requireAdmitted(t *testing.T, via *pool.Peer, client *pool.Node, mount []string, option, ranges string, want bool) {
	t.Helper()
	setOptions(t, via, "data", map[string]string{option: ranges})
	awaitAdmission(t, client, mount, option+" "+ranges, want)
	via.CLI("volume", "reset", "data", option)
}

func awaitAdmission(t *testing.T, client *pool.Node, mount []string, rule string, want bool) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s makes admission %t", rule, want), func(ctx context.Context) error {
		const script = `: >/tmp/log; mount -t glusterfs -o log-file=/tmp/log "$@" /mnt && ls /mnt && umount /mnt && exit
			umount /mnt; grep -q "Authentication failed" /tmp/log && echo refused`
		result, err := client.Try(ctx, append([]string{"sh", "-c", script, "sh"}, mount...)...)
		if err == nil && (result.Stdout == "") != want {
			return fmt.Errorf("the mount says %+v", result)
		}
		return err
	})
}

func TestARangeThatTheLastReleaseStoredBindsItsRunningBrickAfterAnUpgrade(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true, LastRelease: true, Debian: pool.Debian12})
	a, mount := p.Peers[0], []string{"a:/data"}
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	setOptions(t, a, "data", map[string]string{"auth.allow": "192.0.2.7/32"})
	awaitAdmission(t, p.Client, mount, "a misread range", true)
	pid := a.AwaitBrickOnline("data").PID
	a.StopDaemon()
	a.InstallCurrent()
	a.StartDaemon()
	awaitAdmission(t, p.Client, mount, "the stored range", false)
	require.Equal(t, pid, a.AwaitBrickOnline("data").PID)
}

func TestAddressRangesMeanWhatTheySay(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a, client := p.Peers[0], p.Client.Host.Address()
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	// flipped is the range next to the client's own of that length.
	flipped := func(bits int) string {
		raw := client.As4()
		raw[(bits-1)/8] ^= 0x80 >> ((bits - 1) % 8)
		return netip.PrefixFrom(netip.AddrFrom4(raw), bits).Masked().String()
	}
	own := func(bits int) string { return netip.PrefixFrom(client, bits).Masked().String() }
	mount := []string{"a:/data"}
	requireAdmitted(t, a, p.Client, mount, "auth.allow", flipped(32)+","+flipped(29)+","+flipped(25)+","+flipped(17), false)
	requireAdmitted(t, a, p.Client, mount, "auth.allow", own(25), true)
	requireAdmitted(t, a, p.Client, mount, "auth.reject", flipped(29)+","+flipped(25), true)
	requireAdmitted(t, a, p.Client, mount, "auth.reject", own(32), false)
}

func TestIPv6RangesMeanWhatTheySay(t *testing.T) {
	p := newPool(t, pool.Spec{Client: true})
	a := p.NewPeer()
	addAddress(a.Node, "fd00:b::a/64")
	addAddress(p.Client, "fd00:b:0:0:1::c/64")
	a.UseDefaults, a.Flags = true, []string{"--peeraddress", "[fd00:b::a]"}
	a.StartDaemon()
	a.AddDevice(pool.DeviceDir, deviceSize)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	mount := []string{"-o", "xlator-option=transport.address-family=inet6", mountableIPv6(p.Client, "fd00:b::a") + ":/data"}
	requireAdmitted(t, a, p.Client, mount, "auth.allow", "fd00:b::/64", true)
	requireAdmitted(t, a, p.Client, mount, "auth.allow", "fd00:b:0:1::/64,fd00:b:0:1000::/52", false)
	requireAdmitted(t, a, p.Client, mount, "auth.reject", "fd00:b:0:0:1::/80", false)
	// A brick also starts with such a list.
	setOptions(t, a, "data", map[string]string{"auth.allow": "fd00:b::/52"})
	a.Stop("data")
	a.Start("data")
	requireAdmitted(t, a, p.Client, mount, "auth.reject", "fd00:b:0:0:2::/80", true)
}
