package rpc

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	dumpProgram, dumpVersion           = 123451501, 1
	handshakeProgram, handshakeVersion = 14398633, 2
	portmapProgram, portmapVersion     = 34123456, 1
	callbackProgram, callbackVersion   = 52743234, 1

	procDump        = 1
	procPing        = 2
	procGetspec     = 2
	procVolumeInfo  = 6
	procPortByBrick = 1
	procSignIn      = 4
	procSignOut     = 5
	procFetchSpec   = 1

	// firstXID numbers a process's first call to a volfile server, which is its fetch.
	// The numbers go on rising when it turns to another server.
	firstXID = 2
)

var (
	errNotLocal = errors.New("for local processes only")
	errAnswered = errors.New("the call has been answered")
)

// procedure makes the results of a call, or returns errAnswered if it has sent them.
// errMalformed refuses the call, and any other error ends the connection.
type procedure func(ctx context.Context, args *decoder) (encoder, error)

func (c *session) procedures(in call) map[uint32]procedure {
	switch in.program {
	case program{dumpProgram, dumpVersion}:
		return map[uint32]procedure{procDump: dump, procPing: ping}
	case program{handshakeProgram, handshakeVersion}:
		getspec := func(ctx context.Context, args *decoder) (encoder, error) {
			return c.getspec(ctx, in, args)
		}
		return map[uint32]procedure{procGetspec: getspec, procVolumeInfo: c.volumeInfo}
	case program{portmapProgram, portmapVersion}:
		portByBrick := func(ctx context.Context, args *decoder) (encoder, error) {
			// Only a self-heal daemon's volfile has send-gids off, which puts one group into every call.
			return c.portByBrick(ctx, args, in.grouped)
		}
		return map[uint32]procedure{procPortByBrick: portByBrick, procSignIn: c.signIn, procSignOut: c.signOut}
	}
	return nil
}

func (c *session) answer(ctx context.Context, in call) error {
	procedures := c.procedures(in)
	if procedures == nil {
		return c.send(encodeReply(in.xid, statusNoProgram, nil))
	}
	run, ok := procedures[in.procedure]
	if !ok {
		return c.send(encodeReply(in.xid, statusNoProcedure, nil))
	}
	results, err := run(ctx, &decoder{rest: in.args})
	switch {
	case errors.Is(err, errAnswered):
		return nil
	case errors.Is(err, errMalformed):
		return c.send(encodeReply(in.xid, statusGarbage, nil))
	case err != nil:
		return err
	}
	return c.send(encodeReply(in.xid, statusSuccess, results))
}

// outcome encodes the return value and errno with which most results begin.
// It returns an error if the caller is to be hung up on instead.
func (c *session) outcome(err error) (encoder, error) {
	errno := syscall.EIO
	switch {
	case err == nil:
		return encoder{}.int(0).int(0), nil
	case errors.Is(err, ErrNotFound):
		errno = syscall.ENOENT
	case errors.Is(err, errNotLocal):
		errno = syscall.EACCES
	case errors.Is(err, ErrAskAnotherPeer) && c.local:
		errno = syscall.EAGAIN
	case errors.Is(err, ErrAskAnotherPeer), errors.Is(err, context.Canceled):
		return nil, err
	default:
		c.log.WithField("caller", c.conn.RemoteAddr()).WithError(err).Warn("cannot answer a GlusterFS process")
	}
	return encoder{}.int(-1).int(int(errno)), nil
}

// dump lists the programs. Seeing the port map among them, a client knows that
// it has not reached the brick yet.
func dump(_ context.Context, args *decoder) (encoder, error) {
	const more, end = 1, 0
	return encoder{}.uint64(args.uint64()).int(0).int(0).
		int(more).string("Gluster Handshake").uint64(handshakeProgram).uint64(handshakeVersion).
		int(more).string("Gluster Portmap").uint64(portmapProgram).uint64(portmapVersion).
		int(end), args.err
}

func ping(context.Context, *decoder) (encoder, error) {
	return encoder{}.int(0).int(0).string(""), nil
}

func fetchAgain() []byte {
	return call{program: program{callbackProgram, callbackVersion}, procedure: procFetchSpec}.encode()
}

func (c *session) getspec(ctx context.Context, in call, args *decoder) (encoder, error) {
	args.uint32() // flags
	name := args.string()
	if args.err != nil {
		return nil, args.err
	}
	from := Caller{Local: c.local, OwnHost: withinHost(c.conn), Running: in.xid > firstXID}
	extras, _ := decodeDict(args.string()) // not every caller sends any
	opVersion, _ := strconv.Atoi(extras["max-op-version"])
	if c.local {
		from.Name = extras["brick_name"]
	}
	file, err := c.fetch(ctx, name, from)
	if errors.Is(err, errTooManyFetches) {
		return nil, err
	}
	if err != nil {
		results, err := c.outcome(err)
		return results.string("").string(""), err
	}
	servers := file.extras(c.conn.LocalAddr().String(), opVersion)
	if !c.local && !c.primed {
		return nil, cmp.Or(c.prime(ctx, in, name, file.Text, servers), errAnswered)
	}
	return fetchResults(file.Text, servers), nil
}

func fetchResults(text, extras string) encoder {
	return encoder{}.int(len(text)).int(0).string(text).string(extras)
}

// withinHost reports whether both ends of a TCP connection are on this host.
func withinHost(conn net.Conn) bool {
	near, _ := conn.LocalAddr().(*net.TCPAddr)
	far, _ := conn.RemoteAddr().(*net.TCPAddr)
	return near != nil && far != nil && (far.IP.IsLoopback() || far.IP.Equal(near.IP))
}

func (c *session) fetch(ctx context.Context, name string, from Caller) (Volfile, error) {
	id, err := volfile.ParseID(name)
	if err != nil {
		return Volfile{}, ErrNotFound
	}
	if id.Kind != volfile.KindClient && !c.local {
		return Volfile{}, errNotLocal
	}
	// Subscribe first, or a change made during the fetch would go unannounced.
	if err := c.subscribe(id); err != nil {
		return Volfile{}, err
	}
	from.wiring = c.wirings[id]
	asked := time.Now()
	file, err := c.backend.Volfile(ctx, id, from)
	if err != nil {
		return Volfile{}, err
	}
	if id.Kind == volfile.KindBrick && c.noteSent(id, file.Text) && from.Running {
		if err := c.spacing.reload(ctx); err != nil {
			return Volfile{}, err
		}
	}
	if time.Since(asked) > stallTimeout {
		// The process may have given up on this call, and would drop the answer.
		wake.Nudge(c.changed)
	} else if id.Kind != volfile.KindBrick {
		c.wirings[id] = DigestOf(volfile.Wiring(file.Text))
	}
	// To know a started volume's name is all the proof that a mount can give.
	accept.Prove(c.conn)
	digest := DigestOf(cmp.Or(file.StandsFor, file.Text))
	file.Text = c.withBarrier(name, file)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetched[id] = digest
	return file, nil
}

// noteSent notes that a text is to be sent, and reports whether it differs from the last.
func (c *session) noteSent(id volfile.ID, text string) bool {
	digest := DigestOf(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.sent[id]
	c.sent[id] = digest
	return last != digest
}

func (c *session) subscribe(id volfile.ID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.fetched[id]; ok {
		return nil
	}
	if len(c.fetched) >= c.fetchLimit() {
		return errTooManyFetches
	}
	c.fetched[id] = Digest{}
	return nil
}

// splitsTwice is the op-version from which a client takes a port off each server
// a second time, and so would cut an IPv6 address short.
const splitsTwice = 110000

// extras leaves out the address at which the caller reached this server. A
// mount would take it for its next server, and come straight back.
func (v Volfile) extras(reached string, opVersion int) string {
	var servers []string
	for _, server := range v.Servers {
		// GlusterFS splits at the last colon, and knows no brackets.
		if host, port, err := net.SplitHostPort(server); err == nil && server != reached {
			if strings.Contains(host, ":") && opVersion >= splitsTwice {
				host += ":" + port
			}
			servers = append(servers, host+":"+port)
		}
	}
	if len(servers) == 0 {
		return ""
	}
	return dict{"servers-list": strings.Join(servers, " ")}.encode()
}

func (c *session) volumeInfo(ctx context.Context, args *decoder) (encoder, error) {
	request, err := decodeDict(args.string())
	if err != nil || args.err != nil {
		return nil, errMalformed
	}
	var info string
	name, err := volfile.ParseID(request["volname"])
	if err != nil {
		err = ErrNotFound
	} else {
		id, lookupErr := c.backend.VolumeID(ctx, name.Volume)
		err = lookupErr
		if err == nil {
			info = dict{"volume_id": id.String()}.encode()
		}
	}
	results, err := c.outcome(err)
	return results.string("").string(info), err
}

func (c *session) portByBrick(ctx context.Context, args *decoder, healer bool) (encoder, error) {
	path := args.string()
	if args.err != nil {
		return nil, args.err
	}
	port, err := 0, c.backend.BeforePort(ctx, path, healer)
	if err == nil {
		if err := c.spacing.handshake(ctx); err != nil {
			return nil, err
		}
		port, err = c.backend.BrickPort(ctx, path)
	}
	results, err := c.outcome(err)
	return results.int(0).int(port), err
}

func (c *session) signIn(ctx context.Context, args *decoder) (encoder, error) {
	path, port := args.string(), args.int()
	args.int() // the process id
	switch {
	case args.err != nil:
		return nil, args.err
	case !c.local:
		return c.outcome(errNotLocal)
	}
	return c.outcome(c.backend.SignIn(ctx, path, port))
}

func (c *session) signOut(ctx context.Context, args *decoder) (encoder, error) {
	path, port := args.string(), args.int()
	switch {
	case args.err != nil:
		return nil, args.err
	case !c.local:
		return c.outcome(errNotLocal)
	}
	return c.outcome(c.backend.SignOut(ctx, path, port))
}
