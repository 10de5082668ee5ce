package identity

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func newJoinToken(t *testing.T) (JoinToken, Authority) {
	authority, err := newAuthority(uuid.New())
	require.NoError(t, err)
	return authority.NewJoinToken([]string{"a:24008", "[fd00::1]:24008"}), authority
}

func TestAJoinTokenSurvivesAPaste(t *testing.T) {
	token, _ := newJoinToken(t)
	text := token.Text()
	for _, pasted := range []string{text, text + "\r\n", `"` + text + `"`, strings.ToUpper(text), text[:40] + "\n  " + text[40:]} {
		parsed, err := ParseJoinToken(pasted)
		require.NoError(t, err)
		require.Equal(t, token, parsed)
	}
	require.Equal(t, "join token "+token.ID, fmt.Sprintf("%+v", token))
}

func TestADamagedJoinTokenIsRefusedAndNotQuoted(t *testing.T) {
	token, _ := newJoinToken(t)
	text := token.Text()
	for end := len(joinPrefix); end < len(text); end++ {
		_, err := ParseJoinToken(text[:end])
		require.ErrorContains(t, err, "cut short")
		require.NotContains(t, err.Error(), joinPrefix)
	}
	_, err := ParseJoinToken(text[1:])
	require.ErrorContains(t, err, "no join token")
	_, err = ParseJoinToken(text + "\n" + text)
	require.ErrorContains(t, err, "several")
}

func TestOnlyThePoolsOwnAuthorityWithItsKeyMadeAJoinToken(t *testing.T) {
	token, own := newJoinToken(t)
	_, other := newJoinToken(t)
	require.True(t, token.MadeBy(own))
	require.False(t, token.MadeBy(other))
	require.False(t, token.MadeBy(Authority{Certificate: own.Certificate, Key: other.Key}))
	require.NotEqual(t, token.Key, other.JoinKey(token.ID))
}
