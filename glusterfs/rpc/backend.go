// Package rpc speaks GlusterFS's management protocol, which is ONC RPC
// (RFC 5531). Server hands out volfiles and brick ports, and Control sends
// requests to a running process.
package rpc

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

var (
	// ErrNotFound is a Backend's answer for a volume that is unknown or not
	// started, and for a brick that is not running. A new mount fails at once;
	// a running process keeps the graph that it has.
	ErrNotFound = errors.New("not found")
	// ErrAskAnotherPeer is a Backend's answer when it cannot vouch for its
	// records. The Server hangs up on a remote caller, which is what moves a
	// mount to its next server. A local caller has no other server, so it gets
	// an error, stays connected and fetches again at the next Announce.
	ErrAskAnotherPeer = errors.New("ask another peer")
)

// Backend answers a Server's questions. Its methods are called concurrently,
// with a context that ends with the connection. A caller is local if it came
// over a Unix socket.
type Backend interface {
	// Volfile may wait, for an election say. The Server itself refuses remote
	// callers every kind but volfile.KindClient.
	Volfile(ctx context.Context, id volfile.ID, from Caller) (Volfile, error)
	// VolumeID finds a volume by name, for libgfapi. It may wait.
	VolumeID(ctx context.Context, name string) (uuid.UUID, error)
	// BeforePort returns once a client, or else a self-heal daemon, may connect to
	// this peer's brick with that path. Each asks for the port before every connection.
	BeforePort(ctx context.Context, path string, healer bool) error
	// BrickPort finds the port of this peer's brick with that path. It must
	// answer from memory.
	BrickPort(ctx context.Context, path string) (int, error)
	// SignIn tells that a brick is ready. Only local callers get this far. A
	// brick signs in again each time that it reconnects, which it tries every
	// 3 s, even if it was refused its volfile. SignIn must not wait.
	SignIn(ctx context.Context, path string, port int) error
	// SignOut tells that a brick is ending. Only local callers get this far,
	// and a process can end without it. SignOut must not wait.
	SignOut(ctx context.Context, path string, port int) error
}

// Caller is who asks for a volfile.
type Caller struct {
	Local bool
	// OwnHost is set if it came over TCP from this host. That proves nothing, and gives it no rights.
	OwnHost bool
	// Name is the --brick-name of a local process that has one.
	Name string
	// Running is set if the process has called a server before, and so may have a graph.
	Running bool
	// wiring is that of the text which it was last sent on this connection, or zero.
	wiring Digest
}

// MaySwitchTo reports whether a text may make the caller leave a graph for a new one.
func (c Caller) MaySwitchTo(text string) bool {
	return c.Running && c.wiring != DigestOf(volfile.Wiring(text))
}

// Known reports whether the caller has been sent this volfile before, on this connection.
func (c Caller) Known() bool { return c.wiring != Digest{} }

// Volfile is the answer to a fetch.
type Volfile struct {
	Text string
	// Servers lists, as host:port, the client addresses to which a mount may
	// turn when it loses this peer. It tries them once, in order, 3 s apart,
	// and all on the port with which it was mounted.
	Servers []string
	// StandsFor, unless empty, is the text that Holders is to show in place of Text.
	StandsFor string
	// NewGraph is set if the text is likely to make a running mount switch graphs.
	NewGraph bool
}
