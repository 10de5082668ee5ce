package identity

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// ServerName is the one name in every peer's certificate. A peer is known by
// the ids in its certificate and not by its address, which may change.
const ServerName = "peer.bricklayer.invalid"

// clockSkew is how far another peer's clock may be behind this one's.
const clockSkew = 24 * time.Hour

// ErrStranger is returned for a certificate that is not the expected peer's.
var ErrStranger = errors.New("the other side is not the expected peer of this pool")

// Holder is the peer that a certificate names.
type Holder struct {
	PeerID    uuid.UUID
	Admission uuid.UUID
}

// Certs makes this peer's certificate, renews it, and checks the others'.
type Certs struct {
	subject  pkix.Name
	signer   tls.Certificate
	roots    *x509.CertPool
	lifetime time.Duration
	now      func() time.Time

	mu     sync.Mutex
	cert   *tls.Certificate
	pem    []byte
	issued time.Time
}

// NewCerts returns the certificates of an identity. Each lasts for lifetime.
func NewCerts(id Identity, lifetime time.Duration, now func() time.Time) (*Certs, error) {
	signer, err := id.Authority.parse()
	if err != nil {
		return nil, fmt.Errorf("read the pool's certificate authority: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(signer.Leaf)
	subject := pkix.Name{
		Organization: []string{id.PoolID.String()},
		CommonName:   id.PeerID.String(),
		SerialNumber: id.Admission.String(),
	}
	return &Certs{subject: subject, signer: signer, roots: roots, lifetime: lifetime, now: now}, nil
}

// PEM returns the current certificate followed by its key.
func (c *Certs) PEM() ([]byte, error) {
	_, pem, err := c.current()
	return pem, err
}

// current makes a new certificate once the old one is half spent, or if the
// clock was put back to before it was made.
func (c *Certs) current() (*tls.Certificate, []byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Certificates go by the wall clock, so drop the monotonic reading.
	now := c.now().Round(0)
	if age := now.Sub(c.issued); c.cert != nil && age >= 0 && age < c.lifetime/2 {
		return c.cert, c.pem, nil
	}
	certPEM, keyPEM, err := issue(&x509.Certificate{
		Subject:     c.subject,
		DNSNames:    []string{ServerName},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(c.lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &c.signer)
	if err != nil {
		return nil, nil, fmt.Errorf("issue this peer's certificate: %w", err)
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, nil, err
	}
	c.cert, c.pem, c.issued = &cert, slices.Concat(certPEM, keyPEM), now
	return c.cert, c.pem, nil
}

// Holder returns the peer of this pool at the other end of a connection, or
// ErrStranger. Whether its admission was revoked is for the caller to check.
func (c *Certs) Holder(conn tls.ConnectionState) (Holder, error) { return c.HolderAt(conn, c.now()) }

// HolderAt is Holder for a connection that was opened at an earlier time. A
// connection keeps the certificate that it began with, and may outlive it.
func (c *Certs) HolderAt(conn tls.ConnectionState, opened time.Time) (Holder, error) {
	if len(conn.PeerCertificates) == 0 {
		return Holder{}, ErrStranger
	}
	cert := conn.PeerCertificates[0]
	_, err := cert.Verify(x509.VerifyOptions{Roots: c.roots, DNSName: ServerName, CurrentTime: opened})
	peer, peerErr := uuid.Parse(cert.Subject.CommonName)
	admission, admissionErr := uuid.Parse(cert.Subject.SerialNumber)
	if err := errors.Join(err, peerErr, admissionErr); err != nil {
		return Holder{}, fmt.Errorf("%w: %w", ErrStranger, err)
	}
	return Holder{PeerID: peer, Admission: admission}, nil
}

// TLS returns a configuration, for either side, that completes a handshake
// only with a peer of this pool of whom accept approves.
func (c *Certs) TLS(accept func(Holder) bool) *tls.Config {
	cfg := c.UncheckedTLS()
	cfg.VerifyConnection = func(conn tls.ConnectionState) error {
		holder, err := c.Holder(conn)
		if err == nil && !accept(holder) {
			return ErrStranger
		}
		return err
	}
	return cfg
}

// UncheckedTLS is TLS with any holder of any certificate. The caller must
// establish who that is, with Holder or by proof of the secret.
func (c *Certs) UncheckedTLS() *tls.Config {
	own := func() (*tls.Certificate, error) {
		cert, _, err := c.current()
		return cert, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ServerName:             ServerName,
		InsecureSkipVerify:     true,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own() },
		GetClientCertificate:   func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own() },
	}
}
