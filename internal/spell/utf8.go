package spell

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 drops a byte-order mark, and converts the UTF-16 that one announces.
func UTF8(text []byte) []byte {
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		// A byte that is left over, such as a newline that a shell added, is no character.
		text = text[:len(text)-len(text)%2]
	}
	converted, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // What is invalid is replaced.
	return converted
}
