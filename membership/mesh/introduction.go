package mesh

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// ErrWrongSecret is returned when either side of an introduction fails to
// prove that it holds the secret.
var ErrWrongSecret = errors.New("the two daemons do not hold the same secret")

const (
	proofHeader = "X-Bricklayer-Proof"
	// tokenHeader names the join token whose key stands in for the secret.
	tokenHeader = "X-Bricklayer-Token-Id"
	// introductionName is the server name that a stranger asks for.
	introductionName = "introduction.bricklayer.invalid"
)

// The two sides' proofs differ, so that neither can be sent back as the other.
const (
	callerRole = "caller"
	calleeRole = "callee"
)

// proof shows knowledge of the secret, and is good on one TLS connection only.
// Someone in the middle has two connections, and so gains nothing from it.
func proof(secret []byte, conn *tls.ConnectionState, role string) (string, error) {
	binding, err := conn.ExportKeyingMaterial("EXPERIMENTAL-bricklayer-introduction", []byte(role), sha256.Size)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write(binding)
	return hex.EncodeToString(mac.Sum(nil)), nil
}

func checkProof(secret []byte, conn *tls.ConnectionState, role string, header http.Header) error {
	want, err := proof(secret, conn, role)
	if err == nil && !hmac.Equal([]byte(want), []byte(header.Get(proofHeader))) {
		return ErrWrongSecret
	}
	return err
}

// ServeStrangers makes the procedure available to any daemon, of whatever
// pool, that proves that it holds the secret.
func (p Procedure[Request, Response]) ServeStrangers(m *Mesh, serve func(context.Context, Request) (Response, error)) {
	m.routes.HandleFunc("POST /"+string(p), func(w http.ResponseWriter, r *http.Request) {
		if m.exchangeProofs(w, r, m.cfg.Secret) {
			answer(m, w, r, serve)
		}
	})
}

// ServeBearers makes the procedure available to any daemon that proves that it
// holds the key of a join token. Whether that is still good is for serve to say.
func (p Procedure[Request, Response]) ServeBearers(
	m *Mesh, keyOf func(tokenID string) []byte, serve func(ctx context.Context, tokenID string, request Request) (Response, error),
) {
	m.routes.HandleFunc("POST /"+string(p), func(w http.ResponseWriter, r *http.Request) {
		if id := r.Header.Get(tokenHeader); m.exchangeProofs(w, r, keyOf(id)) {
			answer(m, w, r, func(ctx context.Context, request Request) (Response, error) { return serve(ctx, id, request) })
		}
	})
}

// exchangeProofs refuses the request, or adds this side's proof to its answer.
func (m *Mesh) exchangeProofs(w http.ResponseWriter, r *http.Request, secret []byte) bool {
	own, err := proof(secret, r.TLS, calleeRole)
	if err == nil {
		err = checkProof(secret, r.TLS, callerRole, r.Header)
	}
	if err != nil {
		m.fail(w, http.StatusUnauthorized, err)
		return false
	}
	w.Header().Set(proofHeader, own)
	return true
}

// Introduction is one connection to a daemon that is not a peer. Each call on
// it proves the secret both ways, so the first call must reveal nothing.
type Introduction struct {
	mesh      *Mesh
	address   string
	conn      *tls.Conn
	transport *http.Transport
	secret    []byte
	// tokenID is set if secret is the key of a join token.
	tokenID string
}

// Introduce connects to the daemon at an address.
func (m *Mesh) Introduce(ctx context.Context, address string) (*Introduction, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*m.probeTimeout())
	defer cancel()
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	cfg := m.cfg.Certs.UncheckedTLS()
	cfg.ServerName = introductionName
	conn := tls.Client(plain, cfg)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, fmt.Errorf("%w as a daemon does on its peer port: %w", ErrUnreachable, err)
	}
	// A second connection would not be the one that the proof was made on.
	var once sync.Once
	transport := &http.Transport{DialTLSContext: func(context.Context, string, string) (c net.Conn, err error) {
		err = net.ErrClosed
		once.Do(func() { c, err = conn, nil })
		return c, err
	}}
	return &Introduction{mesh: m, address: address, conn: conn, transport: transport, secret: m.cfg.Secret}, nil
}

// IntroduceAsBearer is Introduce with the key of a join token for the secret.
func (m *Mesh) IntroduceAsBearer(ctx context.Context, address, tokenID string, key []byte) (*Introduction, error) {
	in, err := m.Introduce(ctx, address)
	if err == nil {
		in.tokenID, in.secret = tokenID, key
	}
	return in, err
}

// LocalHost is the IP address of this end of the connection.
func (in *Introduction) LocalHost() string {
	host, _, _ := net.SplitHostPort(in.conn.LocalAddr().String())
	return host
}

// RoundTrip implements http.RoundTripper with the proofs added and checked.
func (in *Introduction) RoundTrip(req *http.Request) (*http.Response, error) {
	conn := in.conn.ConnectionState()
	own, err := proof(in.secret, &conn, callerRole)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set(proofHeader, own)
	req.Header.Set(tokenHeader, in.tokenID)
	resp, err := in.transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err := checkProof(in.secret, &conn, calleeRole, resp.Header); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// Close ends the introduction.
func (in *Introduction) Close() { _ = in.conn.Close() }

// CallStranger runs the procedure on the daemon of an introduction.
func (p Procedure[Request, Response]) CallStranger(ctx context.Context, in *Introduction, request Request) (Response, error) {
	var response Response
	err := in.mesh.post(ctx, &http.Client{Transport: in}, in.address, string(p), request, &response)
	return response, err
}
