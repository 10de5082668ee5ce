package config

import (
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// DefaultFile is read if it exists and no other is named.
const DefaultFile = "/etc/glusterd2/glusterd2.toml"

// settings returns the settings apart from any command's other flags.
func settings() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	Declare(f)
	return f
}

// Declare is the one list of the daemon's settings and their defaults.
func Declare(f *pflag.FlagSet) {
	f.SortFlags = false
	f.String("config", "", "TOML `file` of settings (default "+DefaultFile+" if it exists)")
	f.String("join", "", "join the pool that made this `token` with 'glustercli peer token'; a daemon that runs here already is handed it")
	f.String("localstatedir", "/var/lib/glusterd2", "`directory` of the identity, the secret, the store and its backups")
	f.String("rundir", "/var/run/glusterd2", "`directory` of sockets, pid files and brick mounts")
	f.String("logdir", "/var/log/glusterd2", "`directory` of the GlusterFS processes' logs")
	f.String("logfile", "STDOUT", "the daemon's log: STDOUT, STDERR, or a `file` in logdir")
	f.String("loglevel", "info", "debug, info, warning or error")
	f.String("pidfile", "", "`file` for the daemon's process id (default RUNDIR/glusterd2.pid)")

	f.String("clientaddress", ":24007", "`address` for REST and for GlusterFS clients")
	f.String("peeraddress", ":24008", "`address` for the other peers")
	f.String("advertise-clientaddress", "", "`address` that clients are told, if it is not the one that is bound")
	f.String("advertise-peeraddress", "", "`address` that the other peers are told, if it is not the one that is bound")
	f.String("etcdcurls", "", "`address` of the embedded etcd for its clients (default: the peer address's host, port 2379)")
	f.String("etcdpurls", "", "`address` of the embedded etcd for its members (default: the peer address's host, port 2380)")
	f.String("brick-ports", brickport.DefaultRange, "`range` of the bricks' ports")
	declareSwitch(f, "restauth", true, "demand a token on REST")
	f.String("cert-file", "", "certificate `file`; with key-file, REST is served over TLS only")
	f.String("key-file", "", "key `file` of cert-file")

	f.Duration("lease-ttl", 5*time.Second, "how long a silent voter stays Ready")
	f.Duration("unknown-grace", time.Minute, "how long it then stays Unknown")
	f.Duration("not-ready-grace", 5*time.Minute, "how long it then stays NotReady before a spare peer replaces it")

	f.Duration("repair-grace", 10*time.Minute, "how long a deferred brick waits before it is planned elsewhere; 0 turns that off")
	f.Duration("lost-brick-grace", time.Hour, "how long a brick with data is absent before it is rebuilt elsewhere; 0 turns that off")

	f.String("store-quota", "2GiB", "largest `size` of the embedded etcd's database")
	f.Duration("backup-interval", time.Hour, "how often each voter backs up the store; 0 turns that off")
	f.Int("backup-keep", 48, "how many backups each peer keeps")
	f.Duration("peer-cert-lifetime", 30*24*time.Hour, "how long a peer's certificate lasts; it is renewed halfway")

	f.Int("eventsttl", 3600, "for how many `seconds` an event is listed")

	declareSwitch(f, "noembed", false, "keep the records in an external etcd")
	f.StringSlice("etcdendpoints", []string{"http://localhost:2379"}, "`URLs` of the external etcd")
	f.String("etcd-client-cert-file", "", "certificate `file` for the external etcd")
	f.String("etcd-client-key-file", "", "key `file` for the external etcd")
	f.String("etcd-client-ca-file", "", "`file` of the authority that signed the external etcd's certificates")
	f.VisitAll(spell.Decimal)
}

// declareSwitch is pflag's Bool, but takes all the words that parseBool does.
func declareSwitch(f *pflag.FlagSet, name string, value bool, usage string) {
	f.VarPF((*switchValue)(&value), name, "", usage).NoOptDefVal = "true"
}

type switchValue bool

func (s *switchValue) Set(text string) error {
	on, err := parseBool(text)
	*s = switchValue(on)
	return err
}

func (s *switchValue) String() string   { return strconv.FormatBool(bool(*s)) }
func (s *switchValue) Type() string     { return "bool" }
func (s *switchValue) IsBoolFlag() bool { return true }
