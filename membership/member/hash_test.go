package member

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/membership/embedded"
)

func TestOnlyAQuorumOfTheOthersOutvotesAMember(t *testing.T) {
	own, other, third := embedded.Digest{Hash: 1}, embedded.Digest{Hash: 2}, embedded.Digest{Hash: 3}
	compacted := embedded.Digest{Hash: 2, Compacted: 7}
	for name, c := range map[string]struct {
		others           []embedded.Digest
		needed           int
		differs, decided bool
	}{
		"one of three agrees":      {[]embedded.Digest{other, own}, 2, false, true},
		"two of three differ":      {[]embedded.Digest{other, other}, 2, true, true},
		"one against one":          {[]embedded.Digest{other}, 2, false, false},
		"all differ":               {[]embedded.Digest{other, third}, 2, false, false},
		"another history":          {[]embedded.Digest{compacted, compacted}, 2, false, false},
		"two of five are too few":  {[]embedded.Digest{other, other, own}, 3, false, false},
		"three of five are enough": {[]embedded.Digest{other, own, other, other}, 3, true, true},
	} {
		differs, decided := outvoted(own, c.others, c.needed)
		assert.Equal(t, c.differs, differs, name)
		assert.Equal(t, c.decided, decided, name)
	}
}
