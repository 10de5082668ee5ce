package volfile

import (
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// matches judges a client as a brick does: by its address as text.
func matches(t *testing.T, patterns []string, client netip.Addr) bool {
	text := client.String()
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, text)
		if err != nil {
			t.Fatal(err)
		}
		return matched
	})
}

// scrambled keeps the first bits of addr. Zeros are frequent in the rest, since
// they decide how an IPv6 address is spelt.
func scrambled(random *rand.Rand, addr netip.Addr, bits int) netip.Addr {
	raw := addr.AsSlice()
	for group := 0; group < len(raw); group += 2 {
		value := []uint32{0, 0, 1, random.Uint32()}[random.IntN(4)]
		for bit := max(bits, 8*group); bit < 8*group+16; bit++ {
			mask := byte(0x80) >> (bit % 8)
			raw[bit/8] &^= mask
			if value>>(15-bit%16)&1 == 1 {
				raw[bit/8] |= mask
			}
		}
	}
	addr, _ = netip.AddrFromSlice(raw)
	return addr
}

func TestPatternsMatchTheAddressesOfTheirRangeAndNoOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, family := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		const ranges = 400
		translated := 0
		for range ranges {
			prefix := netip.PrefixFrom(scrambled(random, family, 0), random.IntN(family.BitLen()+1))
			patterns, err := AddressPatterns(prefix.String())
			if err != nil {
				require.True(t, family.Is6(), prefix)
				continue
			}
			translated++
			require.NotRegexp(t, `/|:(,|$)`, strings.Join(patterns, ","), "a brick misreads or refuses it")
			for range 40 {
				client := scrambled(random, prefix.Addr(), max(0, prefix.Bits()-random.IntN(2)*random.IntN(40)))
				anycast := client.Is6() && netip.PrefixFrom(client, 64).Masked().Addr() == client
				if !anycast && prefix.Contains(client) != matches(t, patterns, client) {
					t.Fatalf("%s is misjudged for %s by %.10q", client, prefix, patterns[:min(8, len(patterns))])
				}
			}
			other := map[bool]string{true: "2001:db8::1", false: "192.0.2.1"}[family.Is4()]
			require.False(t, matches(t, patterns, netip.MustParseAddr(other)), prefix)
		}
		require.Greater(t, translated, ranges/2)
	}
}

func TestTheUsualIPv6RangesHavePatterns(t *testing.T) {
	for _, item := range []string{
		"::/0", "fc00::/7", "fe80::/10", "2001:db8::/32", "fd00::/48", "2001:db8:1:1000::/52", "2001:db8::/56", "2001:db8::/64",
		"2001:db8:0:1::/64", "fd00::/120", "::1/128",
	} {
		_, err := AddressPatterns(item)
		require.NoError(t, err, item)
	}
}

func TestABrickIsGivenStoredAddressesAsItSpellsThem(t *testing.T) {
	require.Equal(t, "192.0.2.7,192.0.2.8,192.0.2.9,10.1.*.*,*.2.*.*,2001:db8::a,2001:0db8:0000:0000:0000:0000:0000:0000,host-1,*",
		brickAddresses("192.0.2.7/32,192.0.2.9/31,10.1.0.0/16,*.2.*,2001:DB8:0::A,2001:db8::,host-1,*"))
}
