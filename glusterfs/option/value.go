package option

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// maxValue keeps a volume's record and its volfiles small.
const maxValue = 4096

// FormatBool spells a boolean as it is stored and shown.
func FormatBool(value bool) string {
	if value {
		return volfile.On
	}
	return volfile.Off
}

// unset is how stock GlusterFS shows an option that has no value.
const unset = "(null)"

// bare returns a value without what came with it from stock's output or from a script.
func bare(text string) string {
	text, isDefault := strings.CutSuffix(strings.TrimSpace(text), "(DEFAULT)")
	text = strings.TrimSpace(text)
	if isDefault && text == "" {
		return unset
	}
	if len(text) > 2 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1] {
		return text[1 : len(text)-1]
	}
	return text
}

// normalise returns a value as it is stored, in a form that GlusterFS reads as
// it was meant. The error says what the option takes.
func (e *entry) normalise(text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxValue {
		return "", fmt.Errorf("at most %d bytes", maxValue)
	}
	switch e.Type {
	case xlator.Bool:
		if on, ok := spell.Bool(text); ok {
			return FormatBool(on), nil
		}
		return "", errors.New("on or off")
	case xlator.Int, xlator.Time:
		return e.whole(text)
	case xlator.Size:
		return e.size(text)
	case xlator.Percent, xlator.PercentOrSize:
		return e.share(text)
	case xlator.AddressList:
		return addresses(text)
	case xlator.PriorityList:
		return list(text, regexp.MustCompile(`^[\w*?./-]+:[1-9]\d{0,3}$`).MatchString, "pairs with commas between them, such as *.jpg:2,*:1")
	case xlator.Path:
		if volfile.CheckPath(text) != nil || strings.Contains(text, "..") {
			return "", errors.New(`an absolute path with no "..", spaces, quotes or wildcards`)
		}
		return text, nil
	case xlator.String:
		return e.word(text)
	}
	return "", errors.New("a kind of value that this version cannot check")
}

func (e *entry) within(n float64) bool { return (!e.HasMin || n >= e.Min) && (!e.HasMax || n <= e.Max) }

func (e *entry) whole(text string) (string, error) {
	// Only permission bits have a default with a leading zero.
	if len(e.Default) > 1 && e.Default[0] == '0' {
		n, err := strconv.ParseUint(text, 8, 32)
		if err != nil || !e.within(float64(n)) {
			return "", fmt.Errorf("an octal mode from 0 to %#o", int64(e.Max))
		}
		return fmt.Sprintf("%04o", n), nil
	}
	what := "a whole number"
	if e.Type == xlator.Time {
		text, what = strings.TrimSuffix(strings.TrimSuffix(text, "sec"), "s"), "a whole number of seconds"
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || !e.within(float64(n)) {
		return "", fmt.Errorf("%s from %.0f to %.0f", what, e.Min, e.Max)
	}
	// GlusterFS would read a leading zero as octal.
	return strconv.FormatInt(n, 10), nil
}

// units are GlusterFS's, each 1024 times the one before.
const units = "KMGTP"

func parseSize(text string) (uint64, bool) {
	parts := regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([` + units + `])(?:I?B)?|B)?$`).FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		n = math.Ldexp(n, 10*(strings.Index(units, parts[2])+1))
	}
	// Beyond 2^53 a float, in which GlusterFS reads sizes too, is not exact.
	if err != nil || n != math.Trunc(n) || n > 1<<53 {
		return 0, false
	}
	return uint64(n), true
}

func formatSize(n uint64) string {
	unit := ""
	for i := 0; i < len(units) && n > 0 && n%1024 == 0; i++ {
		n, unit = n/1024, units[i:i+1]+"B"
	}
	return strconv.FormatUint(n, 10) + unit
}

func (e *entry) size(text string) (string, error) {
	n, ok := parseSize(text)
	switch {
	case ok && e.within(float64(n)) && e.key.Name == "tcp-window-size":
		// Whatever its table says, the socket reads no unit.
		return strconv.FormatUint(n, 10), nil
	case ok && e.within(float64(n)):
		return formatSize(n), nil
	case e.HasMax && !math.IsInf(e.Max, 1):
		return "", fmt.Errorf("a size from %s to %s", formatSize(uint64(e.Min)), formatSize(uint64(e.Max)))
	case e.Min > 0:
		return "", fmt.Errorf("a size of at least %s", formatSize(uint64(e.Min)))
	}
	return "", errors.New("a size, such as 64KB")
}

// share takes a bare number up to 100 for a percentage, as GlusterFS does.
func (e *entry) share(text string) (string, error) {
	number := strings.TrimSuffix(text, "%")
	if n, err := strconv.ParseFloat(number, 64); err == nil && strings.Trim(number, "0123456789.") == "" && n < 100 {
		return strconv.FormatFloat(n, 'f', -1, 64) + "%", nil
	}
	if e.Type == xlator.Percent {
		return "", errors.New("a percentage below 100")
	}
	if n, ok := parseSize(text); ok && n > 100 {
		return formatSize(n), nil
	}
	return "", errors.New("a percentage below 100, such as 5%, or a size, such as 10GB")
}

func (e *entry) word(text string) (string, error) {
	if on, ok := spell.Bool(text); ok && slices.Contains(e.Values, FormatBool(on)) {
		return FormatBool(on), nil
	}
	if i := slices.IndexFunc(e.Values, func(v string) bool { return strings.EqualFold(v, text) }); i >= 0 {
		return e.Values[i], nil
	}
	switch {
	case e.key.Name == "quorum-type":
		return "", errors.New("only auto in this pool, since any other lets a minority of the bricks write and ends in split-brain; leave it out")
	case len(e.Values) == 1:
		return "", fmt.Errorf("only %s in this pool", e.Values[0])
	case len(e.Values) > 0:
		return "", fmt.Errorf("one of %s", strings.Join(e.Values, ", "))
	case !volfile.IsWord(text):
		return "", errors.New("one word that is no volfile keyword and has no quote, backslash or #")
	case e.key.Name == "gfid2path-separator" && (len(text) > 7 || strings.Contains(text, "/")):
		return "", errors.New("at most 7 bytes, with no slash")
	case strings.HasSuffix(e.key.Name, "-regex"):
		if _, err := regexp.CompilePOSIX(text); err != nil {
			return "", errors.New("a POSIX regular expression")
		}
	}
	return text, nil
}

func list(text string, valid func(string) bool, wanted string) (string, error) {
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
		if !valid(items[i]) {
			return "", errors.New(wanted)
		}
	}
	text = strings.Join(items, ",")
	if !volfile.IsWord(text) {
		return "", errors.New(wanted)
	}
	return text, nil
}

// maxPatterns bounds the rules that a brick tries, and logs, for each client.
const maxPatterns = 8192

func addresses(text string) (string, error) {
	text, err := list(text, validAddress,
		"addresses with commas between them, each such as 192.0.2.7, 192.0.2.*, 192.0.2.0/25, 2001:db8::/64, a host name or *")
	if err != nil {
		return "", err
	}
	total := 0
	for item := range strings.SplitSeq(text, ",") {
		patterns, err := volfile.AddressPatterns(item)
		if err != nil {
			return "", fmt.Errorf("only what bricks can match exactly, which %s is not: %w", item, err)
		}
		total += len(patterns)
	}
	if total > maxPatterns {
		return "", fmt.Errorf("ranges that make at most %d rules for a brick, and these make %d; give fewer or wider ones", maxPatterns, total)
	}
	return text, nil
}

func validAddress(text string) bool {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return !prefix.Addr().Is4In6()
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Zone() == "" && !addr.Is4In6()
	}
	if strings.Trim(text, "0123456789.*") != "" {
		const label = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`
		return len(text) <= 253 && regexp.MustCompile(`^`+label+`(\.`+label+`)*$`).MatchString(text)
	}
	// A star stands for one part of an address, or at the end for all the rest.
	parts := strings.Split(text, ".")
	if len(parts) > 4 || (len(parts) < 4 && parts[len(parts)-1] != "*") {
		return false
	}
	return !slices.ContainsFunc(parts, func(part string) bool {
		n, err := strconv.ParseUint(part, 10, 8)
		return part != "*" && (err != nil || part != strconv.FormatUint(n, 10))
	})
}

// covers reports whether an item of an address list matches a host.
func covers(item, host string) bool {
	if prefix, err := netip.ParsePrefix(item); err == nil {
		addr, err := netip.ParseAddr(host)
		return err == nil && prefix.Contains(addr)
	}
	if addr, err := netip.ParseAddr(item); err == nil {
		item = addr.String()
	}
	matched, _ := path.Match(strings.ToLower(item), strings.ToLower(host)) // a valid item is a valid pattern
	return matched
}
