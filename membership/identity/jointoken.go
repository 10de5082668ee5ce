package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
)

// A token's text is the prefix and then, in base 32, the pool's fingerprint,
// the id, the key, the addresses and a checksum of those. It is one word, so a
// double click selects it and no shell needs it quoted.
const (
	joinPrefix      = "bljoin1_"
	fingerprintSize = 16
	joinIDSize      = 8
	joinKeySize     = 16
)

// JoinToken is all that a new machine needs to find a pool, to prove that it
// was invited, and to know that the pool which answers is the right one.
type JoinToken struct {
	fingerprint [fingerprintSize]byte
	// ID names the token's record, and is no secret.
	ID  string
	Key []byte
	// Addresses are peer addresses, to be tried in turn.
	Addresses []string
}

// NewJoinToken returns a token with a new id.
func (a Authority) NewJoinToken(addresses []string) JoinToken {
	random := make([]byte, joinIDSize)
	_, _ = rand.Read(random) // It never fails.
	id := hex.EncodeToString(random)
	return JoinToken{fingerprint: a.fingerprint(), ID: id, Key: a.JoinKey(id), Addresses: addresses}
}

// JoinKey returns the key of the token with an id.
func (a Authority) JoinKey(id string) []byte { return a.DeriveKey("join token " + id)[:joinKeySize] }

func (a Authority) fingerprint() [fingerprintSize]byte {
	sum := sha256.Sum256([]byte(a.Certificate))
	return [fingerprintSize]byte(sum[:fingerprintSize])
}

// MadeBy reports whether a is the token's authority, key and all. To have seen
// the token is not enough to make one that passes.
func (t JoinToken) MadeBy(a Authority) bool {
	_, err := a.parse()
	return err == nil && a.fingerprint() == t.fingerprint
}

// String keeps the key out of logs and errors.
func (t JoinToken) String() string { return "join token " + t.ID }

// Text is the token as an operator carries it.
func (t JoinToken) Text() string {
	id, _ := hex.DecodeString(t.ID) // This package made it.
	raw := slices.Concat(t.fingerprint[:], id, t.Key, []byte(strings.Join(t.Addresses, " ")))
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return joinPrefix + strings.ToLower(joinEncoding().EncodeToString(raw))
}

func joinEncoding() *base32.Encoding { return base32.StdEncoding.WithPadding(base32.NoPadding) }

// ParseJoinToken reads a token, also one that a terminal or a mail has broken
// into lines. Its errors never quote the text.
func ParseJoinToken(text string) (JoinToken, error) {
	text = strings.ToLower(strings.Trim(strings.Join(strings.Fields(text), ""), "\"'\ufeff"))
	body, ok := strings.CutPrefix(text, joinPrefix)
	switch {
	case !ok:
		return JoinToken{}, errors.New("that is no join token: one begins with " + joinPrefix +
			", and `glustercli peer token` on a peer of the pool prints it")
	case strings.Contains(body, joinPrefix):
		return JoinToken{}, errors.New("that is several join tokens; give each machine one")
	}
	const head = fingerprintSize + joinIDSize + joinKeySize
	raw, err := joinEncoding().DecodeString(strings.ToUpper(body))
	end := len(raw) - crc32.Size
	if err != nil || end <= head || binary.BigEndian.Uint32(raw[end:]) != crc32.ChecksumIEEE(raw[:end]) {
		return JoinToken{}, errors.New("the join token is cut short or mistyped; copy the whole line that `glustercli peer token` printed")
	}
	return JoinToken{
		fingerprint: [fingerprintSize]byte(raw[:fingerprintSize]),
		ID:          hex.EncodeToString(raw[fingerprintSize:][:joinIDSize]),
		Key:         raw[head-joinKeySize : head],
		Addresses:   strings.Fields(string(raw[head:end])),
	}, nil
}
