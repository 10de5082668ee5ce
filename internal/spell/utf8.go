package spell

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// UTF8 drops a byte-order mark, and converts the UTF-16 that one announces.
func UTF8(text []byte) []byte {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(text) >= 2 && order.Uint16(text) == 0xfeff {
			units := make([]uint16, len(text)/2)
			for i := range units {
				units[i] = order.Uint16(text[2*i:])
			}
			text = []byte(string(utf16.Decode(units)))
		}
	}
	return bytes.TrimPrefix(text, []byte("\ufeff"))
}
