// Package size reads and writes amounts of bytes as people type them.
package size

import (
	"fmt"
	"math/big"
	"strings"
)

// prefixes are the unit prefixes, each a step above the one before.
const prefixes = "KMGTPE"

// Parse reads a number, optional spaces and an optional unit in any case. No
// unit or B means bytes. K, Ki and KiB mean 1024, KB means 1000, and likewise
// for M, G, T, P and E. A fraction needs a unit above bytes, and the result is
// rounded down to a whole byte.
func Parse(text string) (uint64, error) {
	s := strings.TrimSpace(text)
	unit := strings.TrimLeft(s, "0123456789.")
	number := strings.TrimSuffix(s, unit)
	unit = strings.TrimSpace(unit)

	value, ok := new(big.Rat).SetString(number)
	switch {
	case strings.HasPrefix(s, "-"):
		return 0, fmt.Errorf("size %q is negative", text)
	case !ok:
		return 0, fmt.Errorf("%q is not a size: write a number and a unit, such as 500M, 1G or 1.5GiB", text)
	case strings.HasPrefix(unit, ","):
		return 0, fmt.Errorf("size %q has a comma: write 1.5G for a fraction and 1500M for thousands", text)
	}
	factor, ok := unitFactor(unit)
	if !ok {
		return 0, fmt.Errorf("size %q has the unknown unit %q: use K, M, G, T or P for powers of 1024, or KB, MB, GB, "+
			"TB or PB for powers of 1000", text, unit)
	}
	if factor == 1 && !value.IsInt() {
		return 0, fmt.Errorf("size %q is a fraction of a byte: add a unit, as in %sG", text, number)
	}
	value.Mul(value, new(big.Rat).SetUint64(factor))
	bytes := new(big.Int).Quo(value.Num(), value.Denom())
	switch {
	case !bytes.IsUint64():
		return 0, fmt.Errorf("size %q is too large: it must be below 16 EiB", text)
	case bytes.Sign() == 0 && value.Sign() != 0:
		return 0, fmt.Errorf("size %q is less than a byte", text)
	}
	return bytes.Uint64(), nil
}

func unitFactor(unit string) (uint64, bool) {
	unit = strings.ToUpper(unit)
	if unit == "" || unit == "B" {
		return 1, true
	}
	var step uint64
	switch unit[1:] {
	case "", "I", "IB":
		step = 1024
	case "B":
		step = 1000
	default:
		return 0, false
	}
	factor := uint64(1)
	for i := range len(prefixes) {
		factor *= step
		if prefixes[i] == unit[0] {
			return factor, true
		}
	}
	return 0, false
}

// Format writes bytes in the largest binary unit that fits, with one decimal:
// "1.0 GiB". Less than a KiB is written exactly: "512 B".
func Format(bytes uint64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	// A value from here up would be printed as 1024.0.
	const roundsUp = 1023.95
	value, prefix := float64(bytes)/1024, 0
	for value >= roundsUp {
		value /= 1024
		prefix++
	}
	return fmt.Sprintf("%.1f %ciB", value, prefixes[prefix])
}
