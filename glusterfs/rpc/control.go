package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	controlProgram, controlVersion = 4867634, 2

	procDetachBrick  = 1
	procTranslatorOp = 3
	procAttachBrick  = 12
	procAttachGraph  = 14
	procDetachGraph  = 15

	maxReplySize = 1 << 20

	// MaxSocketPath is the longest path that GlusterFS takes for a Unix socket. The
	// kernel takes one byte more, but GlusterFS counts the closing NUL twice.
	MaxSocketPath = 106
)

// ErrRefused is wrapped by Control's errors when the process answered, but
// did not do as it was told.
var ErrRefused = errors.New("the process refused")

// ErrUnreachable is wrapped by Control's errors when the request was not sent.
var ErrUnreachable = errors.New("the process cannot be reached")

// Control sends requests to one GlusterFS process. Each request has a connection
// of its own, and lasts no longer than its context.
type Control struct {
	// Socket is the path of the process's Unix socket, of any length.
	Socket string
}

// AttachBrick has a brick process serve one more brick, on the port that it
// has. The file holds the brick's volfile, and is named after its id with
// ".vol" added.
func (c Control) AttachBrick(ctx context.Context, file string) error {
	_, err := c.brickOp(ctx, procAttachBrick, file, "", nil)
	return err
}

// DetachBrick has a process stop serving the brick at path, if it has it. The
// process answers first, and does that afterwards. It ends with its last brick.
func (c Control) DetachBrick(ctx context.Context, path string) error {
	_, err := c.brickOp(ctx, procDetachBrick, path, "", nil)
	return err
}

// AttachVolume has a self-heal daemon run a graph under a name. If the name is
// taken, the same text changes nothing; for another text, detach first.
// The daemon keeps pidFile locked for as long as it runs the graph.
func (c Control) AttachVolume(ctx context.Context, name, text, pidFile string) error {
	_, err := c.brickOp(ctx, procAttachGraph, name, text, dict{"pidfile": pidFile})
	return err
}

// DetachVolume has a self-heal daemon drop a graph, if it has it.
func (c Control) DetachVolume(ctx context.Context, name string) error {
	_, err := c.brickOp(ctx, procDetachGraph, name, "", nil)
	return err
}

// Heal has a self-heal daemon start on the named subvolumes of a volume: on
// what its bricks' indices list or, if full, on every file. It does not wait
// for the heal. The daemon refuses unless it reaches enough of the bricks.
func (c Control) Heal(ctx context.Context, volume string, subvols []string, full bool) error {
	const indexHeal, fullHeal = "1", "2"
	input := dict{"volname": volume, "xl-op": indexHeal, "count": strconv.Itoa(len(subvols))}
	if full {
		input["xl-op"] = fullHeal
	}
	for i, subvol := range subvols {
		input["xl-"+strconv.Itoa(i)] = subvol
		input[subvol] = strconv.Itoa(i)
	}
	output, err := c.brickOp(ctx, procTranslatorOp, volume, input.encode(), nil)
	if errors.Is(err, ErrRefused) && len(output) > 0 {
		// One brick that is away makes the daemon report a failure, although
		// it has started on the others.
		if startedAll(output, len(subvols)) {
			return nil
		}
		return fmt.Errorf("%w: %v", err, map[string]string(output))
	}
	if err == nil && len(output) == 0 {
		// The daemon reports success for a translator that it does not have.
		return fmt.Errorf("%w: it does not heal %v", ErrRefused, subvols)
	}
	return err
}

// startedAll reads a heal's output, which has a key SUBVOL-BRICK-status for
// each brick.
func startedAll(output dict, subvols int) bool {
	started := map[string]bool{}
	for key, status := range output {
		if subvol, _, _ := strings.Cut(key, "-"); status == "Started self-heal" {
			started[subvol] = true
		}
	}
	return len(started) == subvols
}

func (c Control) brickOp(ctx context.Context, procedure uint32, name, input string, extras dict) (dict, error) {
	args := encoder{}.string(name).uint32(procedure).string(input).string(extras.encode())
	results, err := c.exchange(ctx, call{xid: 1, program: program{controlProgram, controlVersion}, procedure: procedure, args: args})
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("call %s: %w", c.Socket, err)
	}
	status, _, encoded, message := results.int(), results.int(), results.string(), results.string()
	output, err := decodeDict(encoded)
	switch {
	case err != nil || results.err != nil:
		return nil, fmt.Errorf("call %s: %w", c.Socket, errMalformed)
	case status != 0 && message != "":
		return output, fmt.Errorf("%w: %s", ErrRefused, message)
	case status != 0:
		return output, ErrRefused
	}
	return output, nil
}

func (c Control) exchange(ctx context.Context, out call) (*decoder, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	return roundTrip(conn, out)
}

func roundTrip(conn net.Conn, out call) (*decoder, error) {
	if _, err := conn.Write(out.encode()); err != nil {
		return nil, err
	}
	record, err := readRecord(conn, maxReplySize)
	if err != nil {
		return nil, err
	}
	return decodeReply(record, out.xid)
}

func (c Control) dial(ctx context.Context) (net.Conn, error) {
	path := c.Socket
	if len(path) > MaxSocketPath {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}
