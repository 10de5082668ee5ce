// Package connect makes the API's client from the flags, the environment and the
// secret, and says what to do when a call fails.
package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

const (
	// DefaultPort is where a daemon serves clients unless it is told otherwise.
	DefaultPort     = "24007"
	defaultEndpoint = "http://127.0.0.1:" + DefaultPort
	// EnvEndpoints is the variable that stands in for --endpoints.
	EnvEndpoints = "GD2_ENDPOINTS"
	// EnvSecret is the variable that stands in for --secret.
	EnvSecret = "GD2_AUTH_SECRET"
)

// Connector makes the client of one invocation.
type Connector struct {
	Getenv func(key string) string
	// DefaultSecretFile is read if neither a flag nor the environment gives a secret.
	DefaultSecretFile string

	flags flags
	// secret is the one that Client found.
	secret secret
}

type flags struct {
	endpoints          []string
	user               string
	secret, secretFile string
	caCert             string
	insecure           bool
	timeout            string
	verbose            bool
	logLevel           string
}

// Register adds the flags about the connection to f.
func (c *Connector) Register(f *pflag.FlagSet) {
	f.StringSliceVar(&c.flags.endpoints, "endpoints", nil,
		"daemons to try in turn, as `HOST[:PORT],...` (default $"+EnvEndpoints+" or "+defaultEndpoint+")")
	f.StringVar(&c.flags.user, "user", token.User, "user to sign requests as")
	f.StringVar(&c.flags.secret, "secret", "", "the daemon's secret; other users can see it here, so prefer --secret-file")
	f.StringVar(&c.flags.secretFile, "secret-file", "",
		"`FILE` with the daemon's secret (default $"+EnvSecret+" or the local daemon's auth file)")
	f.StringVar(&c.flags.caCert, "cacert", "", "`FILE` with the certificates to trust for https")
	f.BoolVar(&c.flags.insecure, "insecure", false, "accept any certificate for https")
	f.StringVar(&c.flags.timeout, "timeout", "30", "`SECONDS` to wait for an answer, or a duration such as 2m; 0 has no limit")
	f.BoolVarP(&c.flags.verbose, "verbose", "v", false, "log each request, like --loglevel debug")
	f.StringVar(&c.flags.logLevel, "loglevel", "info", "`LEVEL` of logging; debug shows each request")
}

// Client returns the client that the flags describe, which logs to logs. It sends nothing.
func (c *Connector) Client(logs io.Writer) (*client.Client, error) {
	timeout, err := cliflag.ParseTimeout(c.flags.timeout)
	if err != nil {
		return nil, err
	}
	log, err := c.flags.logger(logs)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := c.flags.tlsConfig()
	if err != nil {
		return nil, err
	}
	c.secret, err = c.findSecret()
	if err != nil {
		return nil, err
	}
	endpoints := c.flags.endpoints
	if endpoints == nil {
		endpoints = strings.Split(cmp.Or(c.Getenv(EnvEndpoints), defaultEndpoint), ",")
	}
	endpoints = slices.DeleteFunc(endpoints, func(e string) bool { return strings.TrimSpace(e) == "" })
	return client.New(endpoints,
		client.WithUser(c.flags.user), client.WithSecret(c.secret.key), client.WithTimeout(timeout),
		client.WithTLSConfig(tlsConfig), client.WithLogger(log))
}

func (f *flags) logger(out io.Writer) (logrus.FieldLogger, error) {
	level, err := logrus.ParseLevel(f.logLevel)
	if err != nil {
		return nil, fmt.Errorf("--loglevel %q is unknown: use debug, info, warning or error", f.logLevel)
	}
	if f.verbose {
		level = logrus.DebugLevel
	}
	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(level)
	log.SetFormatter(&logrus.TextFormatter{DisableQuote: true})
	return log, nil
}

// tlsConfig returns nil if no flag asks for TLS.
func (f *flags) tlsConfig() (config *tls.Config, err error) {
	if f.caCert != "" || f.insecure {
		config = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: f.insecure}
	}
	if f.caCert == "" {
		return config, nil
	}
	pem, err := os.ReadFile(f.caCert)
	if err != nil {
		return nil, fmt.Errorf("--cacert: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--cacert: %s holds no certificate in PEM form", f.caCert)
	}
	return config, nil
}
