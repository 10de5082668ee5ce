package glusterd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"
	"github.com/bricklayer-storage/bricklayer/glusterd/listen"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

// preflightTimeout keeps a program that hangs from holding a rollout after it
// has been replaced.
const preflightTimeout = 20 * time.Second

// preflightReport is what --check prints. A running daemon reads it from the next
// version's program, so its fields may only be added to.
type preflightReport struct {
	Version string `json:"version"`
	// PeerID is uuid.Nil if the daemon would start as a new peer.
	PeerID uuid.UUID `json:"peer-id"`
	// PortsInUse is no fault if they are those of the daemon to be restarted.
	PortsInUse []uint16 `json:"ports-in-use"`
}

// preflight goes as far through a start as is possible beside a running daemon.
// It changes nothing.
func preflight(ctx context.Context, cfg config.Config, out io.Writer) error {
	r := preflightReport{Version: version.String(), PortsInUse: []uint16{}}
	id, err := identity.Read(cfg.StateDir)
	if err == nil {
		r.PeerID, err = id.PeerID, id.CheckStore(cfg.External != nil)
	}
	if err == nil {
		_, err = identity.ReadSecret(cfg.StateDir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for setting, file := range map[string]string{"logfile": cfg.LogPath(), "pidfile": cfg.PidFile} {
		// The daemon makes its own directories, and no others.
		if dir := filepath.Dir(file); !slices.Contains([]string{cfg.StateDir, cfg.RunDir, cfg.LogDir}, dir) && file != cfg.LogDir {
			if _, err := os.Stat(dir); err != nil {
				return fmt.Errorf("setting %s: %w", setting, err)
			}
		}
	}
	bound := listen.NewBinder(cfg.StateDir)
	for setting, at := range cfg.Addresses() {
		listener, err := bound.Listen(ctx, at)
		switch {
		case err == nil:
			_ = listener.Close()
		case errors.Is(err, syscall.EADDRINUSE):
			r.PortsInUse = append(r.PortsInUse, at.Port)
		default:
			return fmt.Errorf("setting %s: %w", setting, err)
		}
	}
	slices.Sort(r.PortsInUse)
	return json.NewEncoder(out).Encode(r)
}

// checkSuccessor says why the program at path, with the configuration that is
// on disk now, could not take this daemon's place.
func checkSuccessor(ctx context.Context, cfg config.Config, path string, args []string) error {
	self, err := identity.Read(cfg.StateDir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	out, err := command.Run(ctx, path, append([]string{"--check"}, args...)...)
	if err != nil {
		return err
	}
	var r preflightReport
	if json.Unmarshal(out, &r) != nil || r.Version == "" {
		return fmt.Errorf("%s does not answer --check as glusterd2 does; install it again", path)
	}
	if r.PeerID != self.PeerID {
		return fmt.Errorf("it would start as another peer; set localstatedir back to %s", cfg.StateDir)
	}
	own := slices.Collect(maps.Values(cfg.Addresses()))
	for _, port := range r.PortsInUse {
		if !slices.ContainsFunc(own, func(a address.Address) bool { return a.Port == port }) {
			return fmt.Errorf("port %d is in use by another program; stop that, or choose another port", port)
		}
	}
	return nil
}
