// Package token signs and verifies REST requests the way GlusterD2 does: with a
// short-lived JWT that is bound to the request's method and path.
package token

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// User is the only user whose tokens Verify accepts.
const User = "glustercli"

const lifetime = 2 * time.Minute

type claims struct {
	jwt.RegisteredClaims
	RequestHash string `json:"qsh"`
}

// Sign sets the Authorization header of r to a token that is good for two
// minutes from now. The token covers neither the query nor the body.
func Sign(r *http.Request, user string, secret []byte, now time.Time) error {
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"iss": user,
		"exp": now.Add(lifetime).Unix(),
		"qsh": requestHash(r),
	}).SignedString(secret)
	if err != nil {
		return fmt.Errorf("sign the request: %w", err)
	}
	r.Header.Set("Authorization", "bearer "+signed)
	return nil
}

// Verify returns nil if r carries a token that User signed for it with secret
// and that has not expired. The error is fit to be shown to the caller.
func Verify(r *http.Request, secret []byte, now time.Time) error {
	if len(CleanSecret(secret)) == 0 {
		return errors.New("the daemon's secret is empty, so it can accept no token")
	}
	header := r.Header.Get("Authorization")
	if header == "" {
		return errors.New("the request carries no token: sign it with the secret in the daemon's auth file")
	}
	scheme, signed, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "bearer") || signed == "" || strings.Contains(signed, " ") {
		return errors.New(`the Authorization header must have the form "bearer TOKEN"`)
	}
	c, err := parse(signed, secret)
	if err != nil {
		return err
	}
	return c.check(r, now)
}

// parse returns the claims of a token whose signature is good.
func parse(signed string, secret []byte) (claims, error) {
	var c claims
	_, err := jwt.ParseWithClaims(signed, &c, func(t *jwt.Token) (any, error) {
		if _, ok := t.Method.(*jwt.SigningMethodHMAC); !ok {
			return nil, jwt.ErrTokenUnverifiable
		}
		var keys jwt.VerificationKeySet
		for _, key := range spellings(secret) {
			keys.Keys = append(keys.Keys, key)
		}
		return keys, nil
	}, jwt.WithoutClaimsValidation())
	switch {
	case err == nil:
		return c, nil
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return c, errors.New("the token must be signed with HMAC (HS256, HS384 or HS512)")
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return c, errors.New("the token was signed with a different secret than the one in the daemon's auth file")
	default:
		return c, fmt.Errorf("the token cannot be read: %w", err)
	}
}

func (c claims) check(r *http.Request, now time.Time) error {
	switch {
	case c.Issuer == "":
		return errors.New(`the token lacks the claim "iss"`)
	case c.ExpiresAt == nil:
		return errors.New(`the token lacks the claim "exp"`)
	case c.RequestHash == "":
		return errors.New(`the token lacks the claim "qsh"`)
	case c.Issuer != User:
		return fmt.Errorf("the token is for the unknown user %q: the only user is %q", c.Issuer, User)
	case !now.Before(c.ExpiresAt.Time):
		return fmt.Errorf("the token expired at %s and the daemon's time is %s: check that the clocks of both hosts agree",
			stamp(c.ExpiresAt.Time), stamp(now))
	case c.NotBefore != nil && now.Before(c.NotBefore.Time):
		return fmt.Errorf("the token is not valid before %s and the daemon's time is %s: check that the clocks of both hosts agree",
			stamp(c.NotBefore.Time), stamp(now))
	case c.RequestHash != requestHash(r):
		return fmt.Errorf(`the token was made for another request: its claim "qsh" must be the SHA-256 of %q`, hashedText(r))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func hashedText(r *http.Request) string { return r.Method + "&" + r.URL.Path }

func requestHash(r *http.Request) string {
	sum := sha256.Sum256([]byte(hashedText(r)))
	return hex.EncodeToString(sum[:])
}
