package glustercli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

const (
	defaultPort     = "24007"
	defaultEndpoint = "http://127.0.0.1:" + defaultPort
	envEndpoints    = "GD2_ENDPOINTS"
	envSecret       = "GD2_AUTH_SECRET"
)

type globalFlags struct {
	endpoints          []string
	user               string
	secret, secretFile string
	caCert             string
	insecure           bool
	timeout            string
	yes                bool
	verbose            bool
	logLevel           string
	json, xml          bool
}

func (g *globalFlags) register(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringSliceVar(&g.endpoints, "endpoints", nil,
		"daemons to try in turn, as `HOST[:PORT],...` (default $"+envEndpoints+" or "+defaultEndpoint+")")
	f.StringVar(&g.user, "user", token.User, "user to sign requests as")
	f.StringVar(&g.secret, "secret", "", "the daemon's secret; other users can see it here, so prefer --secret-file")
	f.StringVar(&g.secretFile, "secret-file", "", "`FILE` with the daemon's secret (default $"+envSecret+" or the local daemon's auth file)")
	f.StringVar(&g.caCert, "cacert", "", "`FILE` with the certificates to trust for https")
	f.BoolVar(&g.insecure, "insecure", false, "accept any certificate for https")
	f.StringVar(&g.timeout, "timeout", "30", "`SECONDS` to wait for an answer, or a duration such as 2m; 0 has no limit")
	f.BoolVarP(&g.yes, "script-mode", "y", false, "go ahead without asking")
	f.BoolVarP(&g.verbose, "verbose", "v", false, "log each request, like --loglevel debug")
	f.StringVar(&g.logLevel, "loglevel", "info", "`LEVEL` of logging; debug shows each request")
	f.BoolVar(&g.json, "json", false, "print the API's objects as JSON")
	f.BoolVar(&g.xml, "xml", false, "")
	f.Lookup("xml").Hidden = true
}

// connect sets a.client from the global flags. It sends nothing.
func (a *app) connect() error {
	if a.flags.xml {
		a.stderr.Line("Warning: --xml has no effect. Use --json.")
	}
	timeout, err := cliflag.ParseTimeout(a.flags.timeout)
	if err != nil {
		return err
	}
	log, err := a.logger()
	if err != nil {
		return err
	}
	tlsConfig, err := a.flags.tlsConfig()
	if err != nil {
		return err
	}
	if a.secret, err = a.findSecret(); err != nil {
		return err
	}
	endpoints := a.flags.endpoints
	if endpoints == nil {
		endpoints = strings.Split(cmp.Or(a.process.Getenv(envEndpoints), defaultEndpoint), ",")
	}
	endpoints = slices.DeleteFunc(endpoints, func(e string) bool { return strings.TrimSpace(e) == "" })
	a.client, err = client.New(endpoints,
		client.WithUser(a.flags.user), client.WithSecret(a.secret.key), client.WithTimeout(timeout),
		client.WithTLSConfig(tlsConfig), client.WithLogger(log))
	return err
}

func (a *app) logger() (logrus.FieldLogger, error) {
	level, err := logrus.ParseLevel(a.flags.logLevel)
	if err != nil {
		return nil, fmt.Errorf("--loglevel %q is unknown: use debug, info, warning or error", a.flags.logLevel)
	}
	if a.flags.verbose {
		level = logrus.DebugLevel
	}
	log := logrus.New()
	log.SetOutput(a.stderr)
	log.SetLevel(level)
	log.SetFormatter(&logrus.TextFormatter{DisableQuote: true})
	return log, nil
}

// tlsConfig returns nil if no flag asks for TLS.
func (g *globalFlags) tlsConfig() (config *tls.Config, err error) {
	if g.caCert != "" || g.insecure {
		config = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: g.insecure}
	}
	if g.caCert == "" {
		return config, nil
	}
	pem, err := os.ReadFile(g.caCert)
	if err != nil {
		return nil, fmt.Errorf("--cacert: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--cacert: %s holds no certificate in PEM form", g.caCert)
	}
	return config, nil
}
