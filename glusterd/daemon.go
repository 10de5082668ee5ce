package glusterd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"
	"github.com/bricklayer-storage/bricklayer/glusterd/listen"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
)

// daemon holds what lasts as long as the process: directories, sockets and
// the log. All that belongs to one pool is in a session.
type daemon struct {
	cfg            config.Config
	stdout, stderr io.Writer
	checkRestart   func(context.Context) error

	runID   uuid.UUID
	secret  []byte
	sockets *listen.Sockets
	limits  listen.Limits
	log     *logrus.Logger
	serving currentNode
}

// run logs nothing until it is sure to start, so that a failure to do so is
// one clear line. Bricks and mounts outlive it.
func (d *daemon) run(ctx context.Context) error {
	if err := keepProxyFromEtcd(); err != nil {
		return err
	}
	files, err := listen.OpenFileLimit()
	if err != nil {
		return err
	}
	release, err := config.LockDirs(d.cfg)
	if err != nil {
		return err
	}
	defer release()
	bound := listen.NewBinder(d.cfg.StateDir)
	if d.sockets, err = listen.Open(ctx, d.cfg, bound); err != nil {
		return err
	}
	defer d.sockets.Close()

	id, err := membership.OpenIdentity(d.cfg.StateDir, d.cfg.External != nil)
	if err != nil {
		return err
	}
	if d.secret, err = identity.Secret(d.cfg.StateDir); err != nil {
		return err
	}
	var closeLog func()
	if d.log, closeLog, err = openLog(d.cfg, d.stdout, d.stderr); err != nil {
		return err
	}
	defer closeLog()
	if err := os.WriteFile(d.cfg.PidFile, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
		return fmt.Errorf("setting pidfile: %w", err)
	}
	defer func() { _ = os.Remove(d.cfg.PidFile) }()

	d.runID = uuid.New()
	d.log.WithField("version", version.String()).WithField("peer-id", id.Get().PeerID).Info("glusterd2 is starting")
	d.limits = listen.LimitsFor(files)
	if d.limits != listen.FullLimits() {
		d.log.WithField("mounts", d.limits.Client.Proved).WithField("requests", d.limits.Requests).
			Warnf("the limit of %d open files lowers the limits on connections; raise it to %d for the full ones", files, listen.FilesWanted())
	}
	for _, warning := range append(bound.Remember(), d.cfg.Warnings...) {
		d.log.Warn(warning)
	}
	return d.serve(ctx, id)
}

// serve runs the sessions, and beside them the joins that lead from one to the next.
func (d *daemon) serve(ctx context.Context, id *identity.File) error {
	handovers, err := net.FileListener(d.sockets.Join)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		accept.All(ctx, handovers, d.takeHandover)
		return nil
	})
	work.Go(func() error { return d.joinAtStart(ctx, id.Get()) })
	err = d.sessions(ctx, id)
	stop()
	return cmp.Or(err, work.Wait())
}

func (d *daemon) sessions(ctx context.Context, id *identity.File) error {
	for {
		err := d.session(ctx, id)
		if errors.Is(err, lifetime.ErrMoved) || errors.Is(err, lifetime.ErrRestart) {
			d.log.Info(err.Error())
		}
		if !errors.Is(err, lifetime.ErrMoved) {
			return err
		}
		id, err = membership.OpenIdentity(d.cfg.StateDir, d.cfg.External != nil)
		if err != nil || ctx.Err() != nil {
			return err
		}
		// A join by token brings the pool's secret.
		if d.secret, err = identity.Secret(d.cfg.StateDir); err != nil {
			return err
		}
	}
}
