package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
)

// credentialPrefix tells the read-only credential from a JWT, and lets a
// scanner of logs or repositories find one.
const credentialPrefix = "blro_"

// Credential returns the read-only credential of a pool's key and its current
// serial. It is derived, not stored, so any peer can print it without quorum.
func Credential(key []byte, serial string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(serial))
	return credentialPrefix + serial + hex.EncodeToString(mac.Sum(nil))
}

// CredentialIn returns the read-only credential that r offers, if it does.
func CredentialIn(r *http.Request) (string, bool) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	text = strings.TrimSpace(text)
	return text, strings.EqualFold(scheme, "bearer") && strings.HasPrefix(text, credentialPrefix)
}

// SerialOf returns the serial of a credential that was made with key. Whether
// that is still the current one is for the caller to judge.
func SerialOf(credential string, key []byte) (string, error) {
	body := strings.TrimPrefix(credential, credentialPrefix)
	serial := body[:max(0, len(body)-hex.EncodedLen(sha256.Size))]
	if !hmac.Equal([]byte(credential), []byte(Credential(key, serial))) {
		return "", errors.New("the read-only credential is another pool's, or was not copied whole; `glustercli credential` prints this pool's")
	}
	return serial, nil
}
