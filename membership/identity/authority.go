package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"github.com/google/uuid"
)

// Authority is a pool's certificate authority, in PEM. Its key is random.
// Every peer holds it, so any peer can admit another, and one that was away
// for years can still make itself a valid certificate.
type Authority struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

func newAuthority(pool uuid.UUID) (Authority, error) {
	cert, key, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Bricklayer pool " + pool.String()},
		// Valid at any time, since nobody could renew it.
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}, nil)
	return Authority{Certificate: string(cert), Key: string(key)}, err
}

func (a Authority) parse() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(a.Certificate), []byte(a.Key))
}

// issue makes a key and its certificate, in PEM. With no signer the
// certificate signs itself.
func issue(template *x509.Certificate, signer *tls.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err
}

// DeriveKey returns a key for one purpose. It is the same on every peer of the
// pool, and tells nothing of the authority's own.
func (a Authority) DeriveKey(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(a.Key))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}
