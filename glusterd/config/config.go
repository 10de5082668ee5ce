// Package config reads and checks the daemon's settings, and locks the directories that they name.
package config

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

// Config is the daemon's settings, checked.
type Config struct {
	StateDir, RunDir, LogDir string
	LogFile, PidFile         string
	LogLevel                 logrus.Level

	Client, Peer, EtcdClient, EtcdPeer address.Address
	ToPeers, ToClients                 address.Address
	BrickPorts                         brickport.Range
	RESTAuth                           bool
	// RESTTLS is nil for plain HTTP.
	RESTTLS *tls.Config

	Timing         quorum.Timing
	Quota          int64
	Graces         repair.Graces
	BackupInterval time.Duration
	BackupKeep     int
	CertLifetime   time.Duration
	EventsTTL      time.Duration
	External       *membership.External

	// Join is nil unless a token was given.
	Join *identity.JoinToken

	// Warnings are about settings that are ignored.
	Warnings []string
}

// Load takes each setting from its flag, the environment, the file or its default, in that order.
func Load(flags *pflag.FlagSet) (Config, error) {
	v := viper.New()
	v.SetEnvPrefix("GD2")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	if err := v.BindPFlags(flags); err != nil {
		return Config{}, err
	}
	if err := readConfigFile(v); err != nil {
		return Config{}, err
	}

	r := &reader{Viper: v}
	cfg := Config{
		StateDir:       r.dir("localstatedir"),
		RunDir:         r.dir("rundir"),
		LogDir:         r.dir("logdir"),
		LogFile:        v.GetString("logfile"),
		PidFile:        v.GetString("pidfile"),
		LogLevel:       parse(r, "loglevel", parseLevel),
		Client:         r.address("clientaddress", address.ClientPort),
		Peer:           r.address("peeraddress", address.PeerPort),
		EtcdClient:     r.address("etcdcurls", address.EtcdClientPort),
		EtcdPeer:       r.address("etcdpurls", address.EtcdPeerPort),
		BrickPorts:     parse(r, "brick-ports", brickport.ParseRange),
		RESTAuth:       parse(r, "restauth", parseBool),
		RESTTLS:        r.tls("cert-file", "key-file"),
		Quota:          parse(r, "store-quota", parseQuota),
		BackupInterval: r.duration("backup-interval", 0),
		BackupKeep:     parse(r, "backup-keep", parseCount),
		EventsTTL:      time.Duration(parse(r, "eventsttl", parseCount)) * time.Second,
		CertLifetime:   r.duration("peer-cert-lifetime", 2*time.Second),
		Graces:         repair.Graces{Deferred: r.duration("repair-grace", 0), Lost: r.duration("lost-brick-grace", 0)},
		Timing: quorum.Timing{
			Lease:         r.duration("lease-ttl", time.Second),
			UnknownGrace:  r.duration("unknown-grace", 0),
			NotReadyGrace: r.duration("not-ready-grace", 0),
		},
	}
	cfg.ToPeers, cfg.ToClients = r.address("advertise-peeraddress", cfg.Peer.Port), r.address("advertise-clientaddress", cfg.Client.Port)
	if cfg.EtcdClient.Host == "" {
		cfg.EtcdClient.Host = cfg.Peer.Host
	}
	if cfg.EtcdPeer.Host == "" {
		cfg.EtcdPeer.Host = cfg.Peer.Host
	}
	if cfg.PidFile == "" {
		cfg.PidFile = filepath.Join(cfg.RunDir, "glusterd2.pid")
	}
	if parse(r, "noembed", parseBool) {
		cfg.External = r.external()
	}
	// An empty flag is most likely the output of a command that failed.
	if v.GetString("join") != "" || flags.Changed("join") {
		cfg.Join = new(parse(r, "join", identity.ParseJoinToken))
	}
	cfg.Warnings = unknownKeys(v)
	return cfg, r.err
}

// BrickRoot is the directory under which bricks are mounted.
func (cfg Config) BrickRoot() string { return filepath.Join(cfg.RunDir, "bricks") }

// Advertised is what decides the addresses that others are told.
func (cfg Config) Advertised() advertise.Settings {
	s := advertise.Settings{Peer: cfg.Peer, Client: cfg.Client, ToPeers: cfg.ToPeers, ToClients: cfg.ToClients}
	if cfg.External == nil {
		s.EtcdPeer, s.EtcdClient = cfg.EtcdPeer, cfg.EtcdClient
	}
	return s
}

// LogPath is where the log goes unless its setting names a stream.
func (cfg Config) LogPath() string {
	if filepath.IsAbs(cfg.LogFile) {
		return cfg.LogFile
	}
	return filepath.Join(cfg.LogDir, cfg.LogFile)
}

// Addresses maps settings to what the daemon listens on.
func (cfg Config) Addresses() map[string]address.Address {
	all := map[string]address.Address{"clientaddress": cfg.Client, "peeraddress": cfg.Peer}
	if cfg.External == nil {
		all["etcdcurls"], all["etcdpurls"] = cfg.EtcdClient, cfg.EtcdPeer
	}
	return all
}

// CheckMachine finds what would stop the daemon, and changes nothing.
func (cfg Config) CheckMachine() error {
	if err := volfile.CheckPath(cfg.BrickRoot()); err != nil {
		return fmt.Errorf("setting rundir: %w", err)
	}
	return brick.Check()
}
