package volume

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
)

// expandFlags turns the command line of "volume add-brick" into a request.
type expandFlags struct {
	// set has every flag. planned and explicit have those that apply only
	// without bricks and only with them.
	set, planned, explicit *pflag.FlagSet

	req           api.VolumeExpandRequest
	allowDegraded bool
	brickChecks   map[string]*bool
}

func (e *expandFlags) register(f *pflag.FlagSet) {
	r := &e.req
	e.set, e.planned, e.explicit = f, pflag.NewFlagSet("planned", pflag.ContinueOnError), pflag.NewFlagSet("explicit", pflag.ContinueOnError)
	f.IntVar(&r.Distribute, "distribute", 0, "the new number of subvolumes (default the present one)")
	f.IntVar(&r.Replica, "replica", 0, "the new number of copies (default the present one)")
	f.BoolVar(&e.allowDegraded, "allow-degraded", false,
		"whether work may be deferred to offline peers; =false refuses (default the pool's setting)")
	f.BoolVarP(&r.Force, "force", "f", false, "lift all those checks on brick directories that can be lifted")
	e.planned.Var((*cliflag.Size)(&r.Size), "size", "the space to add, such as 10G")
	e.planned.Var((*cliflag.Size)(&r.Capacity), "capacity", "the volume's new size; unlike --size, it is safe to repeat")
	e.planned.StringSliceVar(&r.LimitPeers, "limit-peers", nil, "put new bricks only on these `PEERS`")
	e.planned.StringSliceVar(&r.ExcludePeers, "exclude-peers", nil, "put no new brick on these `PEERS`")
	e.planned.StringSliceVar(&r.LimitZones, "limit-zones", nil, "put new bricks only in these `ZONES`")
	e.planned.StringSliceVar(&r.ExcludeZones, "exclude-zones", nil, "put no new brick in these `ZONES`")
	e.planned.StringVar(&r.Provisioner, "provisioner", "", "put new bricks only on lvm or only on loop devices (default any)")
	e.brickChecks = brickCheckFlags(e.explicit)
	f.AddFlagSet(e.planned)
	f.AddFlagSet(e.explicit)
}

func (e *expandFlags) request(bricks []string, peers peerlist.List) (req api.VolumeExpandRequest, err error) {
	req = e.req
	if e.set.Changed("allow-degraded") {
		req.AllowDegraded = &e.allowDegraded
	}
	if len(bricks) > 0 {
		req.Flags = map[string]bool{}
		for name, lifted := range e.brickChecks {
			req.Flags[name] = *lifted
		}
		if req.Bricks, err = peerlist.ParseBricks(bricks, peers); err != nil {
			return req, err
		}
		return req, refuseChanged(e.planned, "bricks that the pool places")
	}
	switch {
	case req.Size > 0 && req.Capacity > 0:
		return req, errors.New("pass either --size, the space to add, or --capacity, the new total")
	case req.Size == 0 && req.Capacity == 0 && req.Distribute == 0 && req.Replica == 0:
		return req, errors.New("pass --size, --capacity, --distribute or --replica, or list the new bricks as PEER:PATH")
	}
	if req.LimitPeers, err = peers.IDs(req.LimitPeers); err != nil {
		return req, fmt.Errorf("--limit-peers: %w", err)
	}
	if req.ExcludePeers, err = peers.IDs(req.ExcludePeers); err != nil {
		return req, fmt.Errorf("--exclude-peers: %w", err)
	}
	return req, refuseChanged(e.explicit, "bricks given as PEER:PATH")
}

func addBrickCommand(build cli.Builder) *cobra.Command {
	var flags expandFlags
	cmd := build.Command("add-brick VOLUME [PEER:PATH...]",
		"Expand a volume with larger bricks, more subvolumes or more copies", 1, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) error {
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			req, err := flags.request(args[1:], peers)
			if err != nil {
				return err
			}
			return expandVolume(ctx, env, args[0], req, peers)
		})
	cmd.Aliases = []string{"expand"}
	cmd.Example = `  glustercli volume expand data --size 10G
  glustercli volume expand data --distribute 2
  glustercli volume add-brick data node1:/bricks/more node2:/bricks/more node3:/bricks/more`
	flags.register(cmd.Flags())
	return cmd
}

func expandVolume(ctx context.Context, env cli.Env, name string, req api.VolumeExpandRequest, peers peerlist.List) error {
	before, err := env.Client.Volume(ctx, name)
	if err != nil {
		return fmt.Errorf("expand volume %s: %w", name, err)
	}
	v, err := env.Client.ExpandVolume(ctx, name, req)
	if req.Size > 0 && (errors.Is(err, client.ErrOutcomeUnknown) || client.StatusOf(err) == http.StatusServiceUnavailable) {
		// The cause is not wrapped, since the advice for it is to repeat the command.
		return fmt.Errorf("expand volume %s: %s. To try again, pass --capacity %d in place of --size, which could add to the volume twice",
			name, err.Error(), before.Capacity+req.Size)
	} else if err != nil {
		return fmt.Errorf("expand volume %s: %w", name, err)
	}
	return env.Console.Show(v, func(p *output.Printer) {
		p.Line("Expanded volume %s. It is %s.", summary(v), v.Health.Status)
		health.PrintReasons(p, v.Health)
		p.Line("")
		printBricks(p, v, peers, "PROVISIONED", func(b api.Brick) bool { return b.Provisioned })
		if len(v.Subvols) > len(before.Subvols) {
			p.Line("\nOnly new files use the added subvolumes. Old files do not move.")
		}
	})
}
