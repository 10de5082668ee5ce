package glusterd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"
	"github.com/bricklayer-storage/bricklayer/glusterd/listen"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

// Where a daemon runs already, as after the package was installed, "glusterd2
// --join" hands it the token over a socket that only root can open, and exits.
const (
	// handoverTimeout bounds a join that someone is waiting for.
	handoverTimeout = 2 * time.Minute
	// socketTimeout covers a daemon that holds its lock and has yet to listen.
	socketTimeout = 5 * time.Second
	// socketInterval spaces the attempts to connect meanwhile.
	socketInterval = 100 * time.Millisecond
)

type handoverRequest struct {
	Token string `json:"token"`
	// PeerAddress is the caller's setting, or empty if that names no host.
	PeerAddress string `json:"peer-address"`
	// Advertised is the same for its advertise-peeraddress.
	Advertised string `json:"advertised,omitempty"`
}

func newHandoverRequest(cfg config.Config) handoverRequest {
	request := handoverRequest{Token: cfg.Join.Text()}
	if cfg.Peer.Host != "" {
		request.PeerAddress = cfg.Peer.String()
	}
	if cfg.ToPeers.Host != "" {
		request.Advertised = cfg.ToPeers.String()
	}
	return request
}

// tokenFor refuses a join that would give the pool another address than the one asked for.
func (r handoverRequest) tokenFor(running config.Config) (identity.JoinToken, error) {
	for _, s := range []struct{ setting, asked, has string }{
		{"peeraddress", r.PeerAddress, running.Peer.String()},
		{"advertise-peeraddress", r.Advertised, running.ToPeers.String()},
	} {
		if s.asked != "" && s.asked != s.has {
			return identity.JoinToken{}, fmt.Errorf("the glusterd2 that is running here was not started with the %s %s; "+
				"set that in its configuration file, restart it, and join again with the same token", s.setting, s.asked)
		}
	}
	return identity.ParseJoinToken(r.Token)
}

type handoverAnswer struct {
	Joined  bool   `json:"joined"`
	Message string `json:"message"`
}

// takeHandover is the running daemon's side.
func (d *daemon) takeHandover(ctx context.Context, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()

	var request handoverRequest
	if json.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	var answer handoverAnswer
	token, err := request.tokenFor(d.cfg)
	if err == nil {
		answer.Message, err = d.join(ctx, token)
	}
	answer.Joined = err == nil
	if err != nil {
		answer.Message = err.Error()
		d.log.WithError(err).Warn(errJoin.Error())
	}
	// The join stands whether or not anyone still waits to hear of it.
	_ = json.NewEncoder(conn).Encode(answer)
}

// handOver has the daemon that uses runDir join, and prints the outcome.
func handOver(ctx context.Context, runDir string, request handoverRequest, out io.Writer) error {
	conn, err := dialJoinSocket(ctx, runDir)
	if err != nil {
		return fmt.Errorf("a glusterd2 is running here, and cannot be given the token (%w); run as root, with that daemon's --config or --rundir",
			err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var answer handoverAnswer
	err = errors.Join(conn.SetDeadline(time.Now().Add(handoverTimeout+socketTimeout)), json.NewEncoder(conn).Encode(request))
	if err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the running glusterd2 has not said whether it joined (%w); it is safe to repeat the command", err)
	case !answer.Joined:
		return fmt.Errorf("%w: %s", errJoin, answer.Message)
	}
	_, err = fmt.Fprintln(out, answer.Message, "The glusterd2 that was running here goes on.")
	return err
}

func dialJoinSocket(ctx context.Context, runDir string) (net.Conn, error) {
	dir, err := os.Open(runDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	var conn net.Conn
	deadline := time.Now().Add(socketTimeout)
	// The last attempt's error says more than that of ctx.
	_ = retry.Backoff{First: socketInterval, Max: socketInterval}.Until(ctx, func() (bool, error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", listen.SocketIn(dir, listen.JoinSocket))
		return err == nil || time.Now().After(deadline), nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w", runDir, listen.JoinSocket, errors.Unwrap(err))
	}
	return conn, nil
}
