package membership

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Config is what a Node needs.
type Config struct {
	Identity *identity.File
	Secret   []byte
	// Run is new at each start of the daemon.
	Run uuid.UUID
	// Name, Version and BrickRoot are those of state.Presence.
	Name, Version, BrickRoot string
	Addresses                advertise.Settings
	GlusterFS                state.GlusterFS
	StateDir                 string
	RunDir                   string
	Timing                   quorum.Timing
	// Quota bounds the embedded etcd's database, in bytes.
	Quota int64
	// BackupInterval spaces each voter's backups; 0 turns them off.
	BackupInterval time.Duration
	BackupKeep     int
	CertLifetime   time.Duration
	// External is the operator's etcd, or nil for the embedded one.
	External *External
	// CheckRestart says why the program and the configuration that are on
	// disk now would not start.
	CheckRestart func(context.Context) error
	// ErrorClasses lists the errors that keep their class between peers.
	ErrorClasses []error
	Metrics      *controller.Metrics
	Log          logrus.FieldLogger
}

// External names an etcd that the operator runs.
type External struct {
	Endpoints []string
	// TLS is nil for plain connections, or to trust the system's roots.
	TLS *tls.Config
}

// Listeners are a Node's sockets. The etcd ones are nil with an external etcd.
type Listeners struct {
	Peer, EtcdPeer, EtcdClient net.Listener
}

// OpenIdentity reads the identity in a state directory, or makes one.
func OpenIdentity(stateDir string, external bool) (*identity.File, error) {
	return identity.Open(stateDir, external, embedded.DirName, backup.DirName, identity.JournalName)
}
