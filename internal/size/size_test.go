package size

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseReadsSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "512": 512, "512b": 512, "010": 10, "1k": 1 << 10, "20 M": 20 << 20,
		"1G": 1 << 30, "1Gi": 1 << 30, " 1 gib\n": 1 << 30, "1.5 GiB": 3 << 29, ".5G": 1 << 29,
		"1gb": 1e9, "2.5TB": 25e11, "1T": 1 << 40, "1P": 1 << 50, "1PB": 1e15, "0.1K": 102,
		"9007199254740993": 1<<53 + 1, "18446744073709551615": math.MaxUint64,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a size", "G": "not a size", "1.2.3G": "not a size", ".": "not a size", "NaN": "not a size",
		"-1G": "negative", "1,5G": "comma", "1.5": "fraction of a byte", "0.0001K": "less than a byte",
		"1X": "unknown unit", "1e9": "unknown unit", "0x10": "unknown unit", "1G B": "unknown unit", "1iB": "unknown unit",
		"16384P": "too large", "18446744073709551616": "too large",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestFormatPicksTheLargestUnitThatFits(t *testing.T) {
	for bytes, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 1e9: "953.7 MiB", 1<<30 - 1: "1.0 GiB",
		3 << 29: "1.5 GiB", math.MaxUint64: "16.0 EiB",
	} {
		assert.Equal(t, want, Format(bytes))
	}
}

func FuzzParsedSizesSurviveBeingWrittenBack(f *testing.F) {
	for _, seed := range []string{"1G", "1.5 GiB", "1gb", "-1", "1e9", "15E", "1\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bytes, err := Parse(text)
		if err != nil {
			require.ErrorContains(t, err, strconv.Quote(text))
			return
		}
		exact, err := Parse(strconv.FormatUint(bytes, 10))
		require.NoError(t, err)
		require.Equal(t, bytes, exact)
		if bytes <= 15<<60 {
			rounded, err := Parse(Format(bytes))
			require.NoError(t, err)
			require.InDelta(t, float64(bytes), float64(rounded), float64(bytes)*0.051)
		}
	})
}
