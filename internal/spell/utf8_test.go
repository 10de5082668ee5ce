package spell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextIsReadHoweverItWasSaved(t *testing.T) {
	for saved, want := range map[string]string{
		"":                         "",
		"a":                        "a",
		"aé\xff":                   "aé\xff",
		"\ufeff":                   "",
		"\ufeffaé":                 "aé",
		"\xff\xfe":                 "",
		"\xff\xfea\x00\xe9\x00":    "aé",
		"\xfe\xff\x00a\x00\xe9":    "aé",
		"\xff\xfea\x00\n":          "a",
		"\xff\xfe\x3d\xd8\x00\xde": "\U0001F600",
	} {
		assert.Equal(t, want, string(UTF8([]byte(saved))), "%q", saved)
	}
}
