package token

import (
	"bytes"
	"slices"
)

const byteOrderMark = "\ufeff"

// CleanSecret returns a secret without what editors and shells add to a file: a
// byte-order mark, and spaces or line endings at either end.
func CleanSecret(secret []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(secret, []byte(byteOrderMark)), " \t\r\n")
}

// spellings lists the keys that count as secret. GlusterD2's client signs with
// every byte of its file, which may be the daemon's own or a copy that was
// saved another way.
func spellings(secret []byte) [][]byte {
	all := [][]byte{secret}
	for _, mark := range []string{"", byteOrderMark} {
		for _, ending := range []string{"", "\n", "\r\n"} {
			all = append(all, slices.Concat([]byte(mark), CleanSecret(secret), []byte(ending)))
		}
	}
	return all
}
