package volume

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/volume/option"
)

// createFlags turns the command line of "volume create" into a request.
type createFlags struct {
	// set has every flag. planned and explicit have those that apply only with
	// --size and only with bricks.
	set, planned, explicit *pflag.FlagSet

	// req holds the values that go into the request as they are.
	req           api.VolumeCreateRequest
	options       []string
	thinArbiter   string
	allowDegraded bool
	dryRun, start bool
	brickChecks   map[string]*bool
}

func (c *createFlags) register(f *pflag.FlagSet) {
	c.set = f
	r := &c.req
	f.IntVar(&r.Replica, "replica", 0, "copies of each file, not counting an arbiter")
	f.IntVar(&r.Arbiter, "arbiter", 0, "1 adds an arbiter to --replica 2")
	f.IntVar(&r.Disperse, "disperse", 0, "bricks in each erasure-coded subvolume")
	f.IntVar(&r.DisperseData, "disperse-data", 0, "data bricks in each erasure-coded subvolume")
	f.IntVar(&r.DisperseRedundancy, "redundancy", 0, "bricks that each erasure-coded subvolume can lose")
	f.StringVar(&c.thinArbiter, "thin-arbiter", "", "`HOST:PATH[:PORT]` of a thin arbiter for --replica 2; only GlusterD2 takes one")
	f.StringVar(&r.Transport, "transport", api.TransportTCP, "tcp; only GlusterD2 takes rdma")
	f.StringSliceVar(&c.options, "options", nil, "volume options, as `KEY:VALUE,...`")
	f.BoolVar(&r.AllowAdvancedOptions, "allow-advanced-options", false, "allow advanced options")
	f.BoolVar(&r.AllowExperimentalOptions, "allow-experimental-options", false, "allow experimental options")
	f.BoolVar(&r.AllowDeprecatedOptions, "allow-deprecated-options", false, "allow deprecated options")
	f.BoolVar(&c.allowDegraded, "allow-degraded", false,
		"whether bricks may be deferred to offline peers; =false refuses (default the pool's setting)")
	f.BoolVarP(&r.Force, "force", "f", false, "lift all those checks on brick directories that can be lifted")
	f.BoolVar(&c.dryRun, "dry-run", false, "show where the bricks would go, and create nothing")
	f.BoolVar(&c.start, "start", false, "start the volume too, so that it can be mounted")
	f.Int("stripe", 0, "")
	f.Lookup("stripe").Hidden = true

	c.registerPlanned()
	c.registerExplicit()
	f.AddFlagSet(c.planned)
	f.AddFlagSet(c.explicit)
}

func (c *createFlags) registerPlanned() {
	f := pflag.NewFlagSet("planned", pflag.ContinueOnError)
	c.planned = f
	r := &c.req
	r.AverageFileSize = 1 << 20
	f.Var((*cliflag.Size)(&r.Size), "size", "the volume's size, such as 10G; the pool places the bricks")
	f.IntVar(&r.Distribute, "distribute", 1, "subvolumes to spread files over")
	f.Var((*cliflag.Size)(&r.MaxBrickSize), "max-brick-size", "add subvolumes until no brick is larger than this")
	f.Var((*cliflag.Size)(&r.AverageFileSize), "average-file-size", "expected size of a file, which sets an arbiter's size")
	f.BoolVar(&r.Snapshot, "enable-snapshot", false, "reserve space for snapshots")
	f.Float64Var(&r.SnapshotReserveFactor, "snapshot-reserve-factor", 1,
		"space to take for each brick with --enable-snapshot, as a multiple of its size")
	f.StringSliceVar(&r.LimitPeers, "limit-peers", nil, "use only these `PEERS`")
	f.StringSliceVar(&r.ExcludePeers, "exclude-peers", nil, "use none of these `PEERS`")
	f.StringSliceVar(&r.LimitZones, "limit-zones", nil, "use only these `ZONES`")
	f.StringSliceVar(&r.ExcludeZones, "exclude-zones", nil, "use none of these `ZONES`")
	f.BoolVar(&r.SubvolZonesOverlap, "subvols-zones-overlap", false, "let subvolumes share zones, as they do anyway when zones are few")
	f.StringVar(&r.Provisioner, "provisioner", "", "use only lvm or only loop devices (default any)")
}

func (c *createFlags) registerExplicit() {
	f := pflag.NewFlagSet("explicit", pflag.ContinueOnError)
	c.explicit = f
	c.brickChecks = brickCheckFlags(f)
}

// brickCheckFlags adds the flags that each lift one check on a brick's directory.
func brickCheckFlags(f *pflag.FlagSet) map[string]*bool {
	checks := map[string]*bool{}
	for name, usage := range map[string]string{
		api.FlagReuseBricks:       "allow a brick directory that belonged to a volume",
		api.FlagAllowRootDir:      "allow a brick directory on the root file system",
		api.FlagAllowMountAsBrick: "allow a brick directory that is a mount point",
		api.FlagCreateBrickDir:    "make a brick directory that is missing",
	} {
		checks[name] = f.Bool(name, false, usage)
	}
	return checks
}

// takeBareWords reads "replica 3" and its like as flags, as GlusterD2 does, and
// returns the other arguments. A volume may still have such a word as its name.
func (c *createFlags) takeBareWords(args []string) (name string, bricks []string, err error) {
	words := []string{"replica", "arbiter", "disperse", "disperse-data", "redundancy", "transport"}
	var rest []string
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		isName := len(rest) == 0 && (len(args) == 0 || !isBareValue(args[0]))
		if isName || !slices.Contains(words, word) {
			rest = append(rest, word)
			continue
		}
		if len(args) == 0 || !isBareValue(args[0]) {
			return "", nil, fmt.Errorf("%q must be followed by its value, as in 'replica 3' or 'transport tcp'", word)
		}
		if err := c.set.Set(word, args[0]); err != nil {
			return "", nil, err
		}
		args = args[1:]
	}
	if len(rest) == 0 {
		return "", nil, errors.New("the volume's name is missing")
	}
	return rest[0], rest[1:], nil
}

func isBareValue(word string) bool {
	_, err := strconv.Atoi(word)
	return err == nil || word == api.TransportTCP || word == api.TransportRDMA
}

// checkForm refuses a flag that would otherwise be dropped without a word.
func (c *createFlags) checkForm(bricks []string) error {
	switch sized := c.req.Size > 0; {
	case sized && len(bricks) > 0:
		return fmt.Errorf("unexpected argument %q: with --size the pool places the bricks", bricks[0])
	case sized:
		return refuseChanged(c.explicit, "bricks given as PEER:PATH")
	case len(bricks) == 0:
		return errors.New("pass --size, such as --size 10G, or list the bricks as PEER:PATH")
	}
	return refuseChanged(c.planned, "--size")
}

func refuseChanged(flags *pflag.FlagSet, form string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && err == nil {
			err = fmt.Errorf("--%s applies only with %s", f.Name, form)
		}
	})
	return err
}

// request builds the request for a command line that has passed checkForm.
func (c *createFlags) request(name string, bricks []string, peers peerlist.List) (req api.VolumeCreateRequest, err error) {
	req = c.req
	req.Name = name
	if req.Options, err = option.ParseList(c.options); err != nil {
		return req, err
	}
	if c.thinArbiter != "" {
		if req.Replica != 2 || req.Arbiter != 0 {
			return req, errors.New("--thin-arbiter needs --replica 2 and no --arbiter")
		}
		req.Options["replicate.thin-arbiter"] = c.thinArbiter
		req.AllowAdvancedOptions = true
	}
	if c.set.Changed("allow-degraded") {
		req.AllowDegraded = &c.allowDegraded
	}
	if len(bricks) > 0 {
		return c.explicitRequest(req, bricks, peers)
	}
	if req.LimitPeers, err = peers.IDs(req.LimitPeers); err != nil {
		return req, fmt.Errorf("--limit-peers: %w", err)
	}
	if req.ExcludePeers, err = peers.IDs(req.ExcludePeers); err != nil {
		return req, fmt.Errorf("--exclude-peers: %w", err)
	}
	return req, nil
}

// explicitRequest moves the counts of req into subvolumes and drops what only
// the planner reads.
func (c *createFlags) explicitRequest(req api.VolumeCreateRequest, args []string, peers peerlist.List) (api.VolumeCreateRequest, error) {
	bricks, err := peerlist.ParseBricks(args, peers)
	if err != nil {
		return req, err
	}
	subvols, err := groupBricks(bricks, req)
	if err != nil {
		return req, err
	}
	flags := map[string]bool{}
	for name, lifted := range c.brickChecks {
		flags[name] = *lifted
	}
	return api.VolumeCreateRequest{
		Name:                     req.Name,
		Transport:                req.Transport,
		Force:                    req.Force,
		Flags:                    flags,
		Options:                  req.Options,
		AllowAdvancedOptions:     req.AllowAdvancedOptions,
		AllowExperimentalOptions: req.AllowExperimentalOptions,
		AllowDeprecatedOptions:   req.AllowDeprecatedOptions,
		AllowDegraded:            req.AllowDegraded,
		Subvols:                  subvols,
	}, nil
}
