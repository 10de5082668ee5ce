package listen

import (
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/address"
)

func TestANameIsBoundWhereOtherMachinesFindIt(t *testing.T) {
	machine := address.Machine{netip.MustParsePrefix("127.0.0.1/8"), netip.MustParsePrefix("fd00::1/64"), netip.MustParsePrefix("10.0.0.1/24")}
	bound := func(host, last string, texts ...string) string {
		var resolved []netip.Addr
		for _, text := range texts {
			resolved = append(resolved, netip.MustParseAddr(text))
		}
		return hostToBind(host, "Node1.example.com", resolved, machine, last)
	}
	require.Equal(t, "10.0.0.1", bound("node1", "", "fd00::1", "10.5.0.1", "10.0.0.1"))
	require.Equal(t, "fd00::1", bound("node1", "", "fd00::1"))
	require.Equal(t, "10.5.0.1", bound("node1", "10.5.0.1", "fd00::1", "10.5.0.1"), "that address is late")
	require.Empty(t, bound("node1", "", "127.0.1.1"))
	require.Empty(t, bound("node1", "", "127.0.0.1"))
	require.Empty(t, bound("storage1", "", "127.0.1.1"))
	require.Equal(t, "127.0.0.1", bound("admin.internal", "", "127.0.0.1"), "it is no name of the machine")
	require.Equal(t, "::1", bound("ip6-loopback", "", "::1"))
	require.Equal(t, "127.0.0.1", bound("localhost", "", "::1", "127.0.0.1"))
	require.Equal(t, "127.0.1.1", bound("127.0.1.1", "", "127.0.1.1"))
}

func TestOnlyAnAddressThatWasBoundBeforeMayBeMissing(t *testing.T) {
	dir := t.TempDir()
	_, err := NewBinder(dir).Listen(t.Context(), address.Address{Host: "192.0.2.1"})
	require.ErrorIs(t, err, syscall.EADDRNOTAVAIL)

	earlier := NewBinder(dir)
	earlier.now["192.0.2.1"] = "192.0.2.1"
	earlier.Remember()

	b := NewBinder(dir)
	listener, err := b.Listen(t.Context(), address.Address{Host: "192.0.2.1"})
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	require.Len(t, b.Remember(), 1)
}
