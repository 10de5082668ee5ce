package token

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What GlusterD2's glustercli sent for GET target with this secret.
const (
	secret   = "s3cret"
	target   = "/v1/volumes?key=dump&value=a%2Fb"
	expiry   = 1798172876
	hash     = "5863eae21e36fcbce351804f3f6010b73940139430a2cadfd02e8eb0fdebae08"
	captured = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9." +
		"eyJleHAiOjE3OTgxNzI4NzYsImlzcyI6ImdsdXN0ZXJjbGkiLCJxc2giOiI1ODYzZWFlMjFlMzZmY2JjZTM1MTgwNGYzZjYwMTBi" +
		"NzM5NDAxMzk0MzBhMmNhZGZkMDJlOGViMGZkZWJhZTA4In0." +
		"oR_83o6DNYL2lnef3LHlQ_FJfFeGgP1qmkVQZA_Z5oQ"
)

func signedAt() time.Time { return time.Unix(expiry-120, 0) }

func request(method, target, authorization string) *http.Request {
	r := httptest.NewRequest(method, target, nil)
	r.Header.Set("Authorization", authorization)
	return r
}

// header signs the captured claims with one of them changed, or dropped if value is nil.
func header(t *testing.T, method jwt.SigningMethod, key any, claim string, value any) string {
	t.Helper()
	c := jwt.MapClaims{"iss": User, "exp": expiry, "qsh": hash, claim: value}
	if value == nil {
		delete(c, claim)
	}
	signed, err := jwt.NewWithClaims(method, c).SignedString(key)
	require.NoError(t, err)
	return "bearer " + signed
}

func TestSignMakesTheSameTokenAsGlusterD2(t *testing.T) {
	r := request(http.MethodGet, target, "")
	require.NoError(t, Sign(r, User, []byte(secret), signedAt()))
	assert.Equal(t, "bearer "+captured, r.Header.Get("Authorization"))
}

func TestVerifyAcceptsWhatGlusterD2Accepts(t *testing.T) {
	for _, r := range []*http.Request{
		request(http.MethodGet, target, "bearer "+captured),
		request(http.MethodGet, "/v1/%76olumes", "BEARER "+captured),
		request(http.MethodGet, target, header(t, jwt.SigningMethodHS512, []byte(secret), "iss", User)),
	} {
		assert.NoError(t, Verify(r, []byte(secret), signedAt()))
	}
}

func TestVerifyNamesWhatIsWrongWithAToken(t *testing.T) {
	with := func(claim string, value any) string {
		return header(t, jwt.SigningMethodHS256, []byte(secret), claim, value)
	}
	for _, c := range [][2]string{
		{"", "no token"},
		{captured, "bearer TOKEN"},
		{"bearer  " + captured, "bearer TOKEN"},
		{"bearer nonsense", "cannot be read"},
		{header(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "iss", User), "HMAC"},
		{header(t, jwt.SigningMethodHS256, []byte(secret+"2"), "iss", User), "different secret"},
		{with("iss", nil), `lacks the claim "iss"`},
		{with("exp", nil), `lacks the claim "exp"`},
		{with("qsh", nil), `lacks the claim "qsh"`},
		{with("iss", 7), "cannot be read"},
		{with("iss", "root"), `unknown user "root"`},
		{with("exp", signedAt().Unix()), "clocks"},
		{with("nbf", expiry), "clocks"},
	} {
		assert.ErrorContains(t, Verify(request(http.MethodGet, target, c[0]), []byte(secret), signedAt()), c[1], c[0])
	}
}

func TestATokenIsGoodForOneMethodAndPath(t *testing.T) {
	for _, r := range []*http.Request{
		request(http.MethodPost, target, "bearer "+captured),
		request(http.MethodGet, "/v1/peers", "bearer "+captured),
	} {
		assert.ErrorContains(t, Verify(r, []byte(secret), signedAt()), "another request")
	}
}

func TestAnEmptySecretAcceptsNothing(t *testing.T) {
	r := request(http.MethodGet, target, header(t, jwt.SigningMethodHS256, []byte{}, "iss", User))
	assert.ErrorContains(t, Verify(r, nil, signedAt()), "secret is empty")
}

func TestASecretIsTheSameHoweverItsFileWasSaved(t *testing.T) {
	saved := []string{secret, secret + "\n", secret + "\r\n", "\ufeff" + secret, "\ufeff" + secret + "\r\n"}
	verify := func(clients, daemons string) error {
		r := request(http.MethodGet, target, header(t, jwt.SigningMethodHS256, []byte(clients), "iss", User))
		return Verify(r, []byte(daemons), signedAt())
	}
	for _, daemons := range append(saved, " "+secret+" \n\n") {
		for _, clients := range append(saved, daemons) {
			assert.NoError(t, verify(clients, daemons), "%q against %q", clients, daemons)
		}
	}
	assert.ErrorContains(t, verify("\n", "\ufeff\r\n"), "secret is empty")
}
