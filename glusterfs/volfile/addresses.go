package volfile

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A brick reads a prefix rightly only if it is IPv4 and /8, /16 or /24. It
// does match a client's address, as text, against patterns in which a star is
// a whole part and matches any text. So ranges reach a volfile as patterns.

// maxSplit bounds the parts of one range, as a power of two.
const maxSplit = 12

// brickAddresses is an address list as a brick must be given it.
func brickAddresses(list string) string {
	var all []string
	for item := range strings.SplitSeq(list, ",") {
		patterns, err := AddressPatterns(item)
		if addr, notOne := netip.ParseAddr(item); err != nil && notOne == nil {
			// A brick does not start with an address that ends in "::".
			patterns = []string{addr.StringExpanded()}
		}
		all = append(all, patterns...)
	}
	return strings.Join(all, ",")
}

// AddressPatterns returns what a brick matches just the addresses with that an
// item of an address list stands for. It fails if there are no such patterns.
func AddressPatterns(item string) ([]string, error) {
	prefix, err := netip.ParsePrefix(item)
	if addr, notOne := netip.ParseAddr(item); notOne == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	switch {
	case err == nil && prefix.Addr().Is4():
		return patterns4(prefix.Masked()), nil
	case err == nil:
		return patterns6(prefix.Masked())
	case strings.HasSuffix(item, ".*"):
		// With all four parts, no star can match a dot.
		return []string{item + strings.Repeat(".*", max(0, 3-strings.Count(item, ".")))}, nil
	}
	return []string{item}, nil
}

// split lists the first address of each part of p that has that many bits.
func split(p netip.Prefix, bits int) []netip.Addr {
	parts := make([]netip.Addr, 1<<(bits-p.Bits()))
	for n := range parts {
		raw := p.Addr().AsSlice()
		for at, rest := bits/8-1, n; rest > 0; at, rest = at-1, rest>>8 {
			raw[at] |= byte(rest)
		}
		parts[n], _ = netip.AddrFromSlice(raw)
	}
	return parts
}

func patterns4(p netip.Prefix) []string {
	fixed := (p.Bits() + 7) / 8
	var patterns []string
	for _, addr := range split(p, 8*fixed) {
		parts := strings.Split(addr.String(), ".")[:fixed]
		patterns = append(patterns, strings.Join(append(parts, stars(4-fixed)...), "."))
	}
	return patterns
}

func stars(n int) []string { return slices.Repeat([]string{"*"}, n) }

func patterns6(p netip.Prefix) ([]string, error) {
	fixed := (p.Bits() + 15) / 16
	if fixed == 0 {
		return []string{"*:*"}, nil
	}
	if 16*fixed-p.Bits() > maxSplit {
		return nil, fmt.Errorf("GlusterFS would need over %d rules for it; give ranges of /%d or narrower", 1<<maxSplit, 16*fixed-maxSplit)
	}
	var patterns []string
	for _, addr := range split(p, 16*fixed) {
		switch text := addr.String(); {
		case fixed < 8:
			spellings, err := spellingsOf(addr, fixed)
			if err != nil {
				return nil, err
			}
			patterns = append(patterns, spellings...)
		case !strings.HasSuffix(text, "::"):
			patterns = append(patterns, text)
		case p.Bits() >= 127 || netip.PrefixFrom(addr, 64).Masked().Addr() != addr:
			// The one that passes is a subnet's anycast address, from which no host connects.
			return nil, fmt.Errorf("GlusterFS cannot match %s, since it ends in \"::\"; give a wider range or a host name", text)
		}
	}
	return patterns, nil
}

// spellingsOf matches the addresses that share their first groups with addr,
// wherever their text has "::".
func spellingsOf(addr netip.Addr, fixed int) ([]string, error) {
	raw, groups := addr.As16(), make([]string, fixed)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(raw[2*i])<<8|uint64(raw[2*i+1]), 16)
	}
	patterns := []string{strings.Join(groups, ":") + ":*"}
	for start := 0; start < fixed; start++ {
		end := start
		for end < fixed && groups[end] == "0" {
			end++
		}
		head := strings.Join(groups[:start], ":") + "::"
		switch {
		case end-start > 2:
			// A pattern can ask for a least number of groups after "::", but not for a most.
			return nil, errors.New("GlusterFS cannot tell a range that starts with three zero groups in a row from its neighbours; " +
				"give a wider range, ranges of /116 or narrower, or the addresses")
		case end > start && end == fixed:
			patterns = append(patterns, head+"*")
		case end-start == 2:
			patterns = append(patterns, head+strings.Join(slices.Concat(groups[end:], stars(8-fixed)), ":"))
		}
		start = end
	}
	return patterns, nil
}
