package glusterd

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

// config is the daemon's settings, checked.
type config struct {
	stateDir, runDir, logDir string
	logFile, pidFile         string
	logLevel                 logrus.Level

	client, peer, etcdClient, etcdPeer address.Address
	toPeers, toClients                 address.Address
	brickPorts                         brickport.Range
	restAuth                           bool
	// restTLS is nil for plain HTTP.
	restTLS *tls.Config

	timing         quorum.Timing
	quota          int64
	graces         repair.Graces
	backupInterval time.Duration
	backupKeep     int
	certLifetime   time.Duration
	eventsTTL      time.Duration
	external       *membership.External

	// join is nil unless a token was given.
	join *identity.JoinToken

	// warnings are about settings that are ignored.
	warnings []string
}

func loadConfig(flags *pflag.FlagSet) (config, error) {
	v := viper.New()
	v.SetEnvPrefix("GD2")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	if err := v.BindPFlags(flags); err != nil {
		return config{}, err
	}
	if err := readConfigFile(v); err != nil {
		return config{}, err
	}

	r := &reader{Viper: v}
	cfg := config{
		stateDir:       r.dir("localstatedir"),
		runDir:         r.dir("rundir"),
		logDir:         r.dir("logdir"),
		logFile:        v.GetString("logfile"),
		pidFile:        v.GetString("pidfile"),
		logLevel:       parse(r, "loglevel", parseLevel),
		client:         r.address("clientaddress", address.ClientPort),
		peer:           r.address("peeraddress", address.PeerPort),
		etcdClient:     r.address("etcdcurls", address.EtcdClientPort),
		etcdPeer:       r.address("etcdpurls", address.EtcdPeerPort),
		brickPorts:     parse(r, "brick-ports", brickport.ParseRange),
		restAuth:       parse(r, "restauth", parseBool),
		restTLS:        r.tls("cert-file", "key-file"),
		quota:          parse(r, "store-quota", parseQuota),
		backupInterval: r.duration("backup-interval", 0),
		backupKeep:     parse(r, "backup-keep", parseCount),
		eventsTTL:      time.Duration(parse(r, "eventsttl", parseCount)) * time.Second,
		certLifetime:   r.duration("peer-cert-lifetime", 2*time.Second),
		graces:         repair.Graces{Deferred: r.duration("repair-grace", 0), Lost: r.duration("lost-brick-grace", 0)},
		timing: quorum.Timing{
			Lease:         r.duration("lease-ttl", time.Second),
			UnknownGrace:  r.duration("unknown-grace", 0),
			NotReadyGrace: r.duration("not-ready-grace", 0),
		},
	}
	cfg.toPeers, cfg.toClients = r.address("advertise-peeraddress", cfg.peer.Port), r.address("advertise-clientaddress", cfg.client.Port)
	if cfg.etcdClient.Host == "" {
		cfg.etcdClient.Host = cfg.peer.Host
	}
	if cfg.etcdPeer.Host == "" {
		cfg.etcdPeer.Host = cfg.peer.Host
	}
	if cfg.pidFile == "" {
		cfg.pidFile = filepath.Join(cfg.runDir, "glusterd2.pid")
	}
	if parse(r, "noembed", parseBool) {
		cfg.external = r.external()
	}
	// An empty flag is most likely the output of a command that failed.
	if v.GetString("join") != "" || flags.Changed("join") {
		cfg.join = new(parse(r, "join", identity.ParseJoinToken))
	}
	cfg.warnings = unknownKeys(v)
	return cfg, r.err
}

func (cfg config) brickRoot() string { return filepath.Join(cfg.runDir, "bricks") }

func (cfg config) advertised() advertise.Settings {
	s := advertise.Settings{Peer: cfg.peer, Client: cfg.client, ToPeers: cfg.toPeers, ToClients: cfg.toClients}
	if cfg.external == nil {
		s.EtcdPeer, s.EtcdClient = cfg.etcdPeer, cfg.etcdClient
	}
	return s
}

// checkMachine finds what would stop the daemon, and changes nothing.
func (cfg config) checkMachine() error {
	if err := volfile.CheckPath(cfg.brickRoot()); err != nil {
		return fmt.Errorf("setting rundir: %w", err)
	}
	return brick.Check()
}

// reader parses settings and keeps the first error. viper's own getters turn a
// value that they cannot read into zero.
type reader struct {
	*viper.Viper
	err error
}

func (r *reader) fail(key string, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("setting %s: %w", key, err)
	}
}

func parse[T any](r *reader, key string, from func(string) (T, error)) T {
	value, err := from(strings.TrimSpace(r.GetString(key)))
	r.fail(key, err)
	return value
}

func (r *reader) dir(key string) string {
	return parse(r, key, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty; give a directory")
		}
		return filepath.Abs(text)
	})
}

func (r *reader) address(key string, port uint16) address.Address {
	return parse(r, key, func(text string) (address.Address, error) { return address.Parse(text, port) })
}

func (r *reader) duration(key string, least time.Duration) time.Duration {
	return parse(r, key, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least {
			return 0, fmt.Errorf("%q is not a duration of at least %s; write it like 30s or 5m", text, least)
		}
		return d, nil
	})
}

func (r *reader) tls(certKey, keyKey string) *tls.Config {
	certFile, keyFile := r.GetString(certKey), r.GetString(keyKey)
	if certFile == "" && keyFile == "" {
		return nil
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	r.fail(certKey+" with "+keyKey, err)
	return &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
}

func (r *reader) external() *membership.External {
	external := &membership.External{TLS: r.tls("etcd-client-cert-file", "etcd-client-key-file")}
	for _, list := range r.GetStringSlice("etcdendpoints") {
		external.Endpoints = append(external.Endpoints, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	if len(external.Endpoints) == 0 {
		r.fail("etcdendpoints", errors.New("it is empty; give the URLs of the external etcd"))
	}
	if path := r.GetString("etcd-client-ca-file"); path != "" {
		if external.TLS == nil {
			external.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		external.TLS.RootCAs = x509.NewCertPool()
		pem, err := os.ReadFile(path)
		if err == nil && !external.TLS.RootCAs.AppendCertsFromPEM(pem) {
			err = fmt.Errorf("%s holds no certificate in PEM", path)
		}
		r.fail("etcd-client-ca-file", err)
	}
	for _, endpoint := range external.Endpoints {
		if external.TLS != nil && strings.HasPrefix(endpoint, "http://") {
			r.fail("etcdendpoints", fmt.Errorf("%s would not use the certificates that are set; write https://", endpoint))
		}
	}
	return external
}

func parseBool(text string) (bool, error) {
	if value, ok := spell.Bool(text); ok {
		return value, nil
	}
	return false, fmt.Errorf("%q is neither true nor false; write on or off", text)
}

func parseLevel(text string) (logrus.Level, error) {
	level, err := logrus.ParseLevel(text)
	if err != nil {
		return 0, fmt.Errorf("%q is no level; write debug, info, warning or error", text)
	}
	return level, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number of at least 1", text)
	}
	return n, nil
}

func parseQuota(text string) (int64, error) {
	const least = 1 << 20
	bytes, err := size.Parse(text)
	if err == nil && (bytes < least || bytes > math.MaxInt64) {
		err = fmt.Errorf("%q is out of range; give at least %s", text, size.Format(least))
	}
	return int64(bytes), err
}
