// Package option is the commands of "glustercli volume" for options and groups of them.
package option

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// everything stands for the cluster in place of a volume, and for all options
// in place of one.
const everything = "all"

// Commands returns set, get, reset and option-group.
func Commands(build cli.Builder) []*cobra.Command {
	return []*cobra.Command{setCommand(build), getCommand(build), resetCommand(build), groupCommand(build)}
}

func levelFlags(cmd *cobra.Command, levels *api.OptionLevels) {
	cmd.Flags().BoolVar(&levels.AllowAdvanced, "advanced", false, "allow advanced options")
	cmd.Flags().BoolVar(&levels.AllowExperimental, "experimental", false, "allow experimental options")
	cmd.Flags().BoolVar(&levels.AllowDeprecated, "deprecated", false, "allow deprecated options")
}

func setCommand(build cli.Builder) *cobra.Command {
	var req api.OptionSetRequest
	cmd := build.Command("set {VOLUME | all} {KEY VALUE... | -}", "Set options or groups on a volume, or cluster options", 2, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) (err error) {
			if req.Options, err = optionArguments(args[1:], env.Console.Stdin); err != nil {
				return err
			}
			names := strings.Join(slices.Sorted(maps.Keys(req.Options)), ", ")
			if args[0] == everything {
				return setClusterOptions(ctx, env, req.Options, "Set "+names)
			}
			v, err := env.Client.SetVolumeOptions(ctx, args[0], req)
			if err != nil {
				return fmt.Errorf("set options of volume %s: %w", args[0], err)
			}
			return showChanged(env, v, "Set "+names)
		})
	cmd.Example = `  glustercli volume set data performance.write-behind off
  glustercli volume set data 'auth.allow: 192.0.2.*' io-thread-count=32
  gluster volume info old | glustercli volume set data -
  glustercli volume set data profile.virt on
  glustercli volume set data -- storage.owner-uid -1
  glustercli volume set all cluster.allow-degraded off`
	levelFlags(cmd, &req.OptionLevels)
	return cmd
}

// PrintNotes prints the daemon's notes on the options of a change to v.
func PrintNotes(p *output.Printer, v api.Volume) {
	for _, note := range v.OptionNotes {
		p.Line("Note: %s.", note)
	}
}

func showChanged(env cli.Env, v api.Volume, did string) error {
	PrintNotes(env.Console.Stderr, v)
	return env.Console.Show(v, func(p *output.Printer) {
		p.Line("%s on volume %s. It is %s.", did, v.Name, v.Health.Status)
		health.PrintReasons(p, v.Health)
	})
}

func setClusterOptions(ctx context.Context, env cli.Env, values map[string]string, did string) error {
	all, err := env.Client.SetClusterOptions(ctx, values)
	if err != nil {
		return fmt.Errorf("set cluster options: %w", err)
	}
	return env.Console.Done(all, "%s on the cluster.", did)
}

func getCommand(build cli.Builder) *cobra.Command {
	var basic, advanced, modified bool
	cmd := build.Command("get {VOLUME | all} {KEY | all}", "Show options of a volume, or cluster options", 2, 2,
		func(ctx context.Context, env cli.Env, args []string) error {
			switch {
			case args[0] == everything:
				return showClusterOptions(ctx, env, args[1], modified)
			case args[1] != everything:
				return showOption(ctx, env, args[0], args[1])
			}
			options, err := env.Client.VolumeOptions(ctx, args[0])
			if err != nil {
				return fmt.Errorf("get the options of volume %s: %w", args[0], err)
			}
			total := len(options)
			options = slices.DeleteFunc(options, func(o api.Option) bool {
				switch {
				case modified:
					return !o.Modified
				case o.Level == api.OptionBasic:
					return !basic
				}
				return !advanced && !o.Modified
			})
			return env.Console.Show(options, func(p *output.Printer) {
				printOptions(p, options)
				if !modified && !advanced {
					p.Line("\n--advanced shows %d more.", total-len(options))
				}
			})
		})
	cmd.Flags().BoolVar(&basic, "basic", true, "show the basic options")
	cmd.Flags().BoolVar(&advanced, "advanced", false, "show the other levels too, and not only those that were set")
	cmd.Flags().BoolVar(&modified, "modified", false, "show only the options that were set, of any level")
	return cmd
}

func printOptions(p *output.Printer, options []api.Option) {
	t := output.Table{{"NAME", "VALUE", "DEFAULT", "MODIFIED", "LEVEL", "STOCK-NAME"}}
	for _, o := range options {
		t.Add(o.Name, o.Value, o.DefaultValue, phrase.YesNo(o.Modified), string(o.Level), strings.Join(o.StockNames, ","))
	}
	p.Table(t)
}

func showOption(ctx context.Context, env cli.Env, volume, name string) error {
	o, err := env.Client.VolumeOption(ctx, volume, name)
	if err != nil {
		return fmt.Errorf("get an option of volume %s: %w", volume, err)
	}
	return env.Console.Show(o, func(p *output.Printer) {
		printOptions(p, []api.Option{o})
		if o.Description != "" {
			p.Line("\n%s", o.Description)
		}
	})
}

// clusterOptions returns the cluster option of a name, or all of them.
func clusterOptions(ctx context.Context, env cli.Env, name string) ([]api.ClusterOption, error) {
	options, err := env.Client.ClusterOptions(ctx)
	if err != nil {
		return nil, fmt.Errorf("get the cluster options: %w", err)
	}
	options = slices.DeleteFunc(options, func(o api.ClusterOption) bool { return name != everything && !strings.EqualFold(o.Key, name) })
	if len(options) == 0 {
		return nil, fmt.Errorf("cluster option %q is unknown: 'glustercli volume get all all' lists them", name)
	}
	return options, nil
}

func showClusterOptions(ctx context.Context, env cli.Env, name string, modified bool) error {
	options, err := clusterOptions(ctx, env, name)
	if err != nil {
		return err
	}
	options = slices.DeleteFunc(options, func(o api.ClusterOption) bool { return modified && !o.Modified })
	return env.Console.Show(options, func(p *output.Printer) {
		t := output.Table{{"NAME", "VALUE", "DEFAULT", "MODIFIED", "NOTE"}}
		for _, o := range options {
			t.Add(o.Key, o.Value, o.Default, phrase.YesNo(o.Modified), o.Description)
		}
		p.Table(t)
	})
}

func resetCommand(build cli.Builder) *cobra.Command {
	var req api.OptionResetRequest
	cmd := build.Command("reset {VOLUME | all} {KEY... | --all}",
		"Return options of a volume, or cluster options, to their defaults", 1, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) error {
			req.Options = args[1:]
			if slices.Equal(req.Options, []string{everything}) {
				req.Options, req.All = nil, true
			}
			if req.All == (len(req.Options) > 0) {
				return errors.New("pass either the options to reset or --all")
			}
			names, did := req.Options, "Reset "+strings.Join(req.Options, ", ")
			if req.All {
				names, did = []string{everything}, "Reset the options"
			}
			if args[0] == everything {
				return resetClusterOptions(ctx, env, names, did)
			}
			v, err := env.Client.ResetVolumeOptions(ctx, args[0], req)
			if err != nil {
				return fmt.Errorf("reset options of volume %s: %w", args[0], err)
			}
			return showChanged(env, v, did)
		})
	cmd.Flags().BoolVar(&req.All, "all", false, "reset every option that may be reset")
	cmd.Flags().BoolVar(&req.Force, "force", false, "also reset the options for which GlusterFS asks that")
	return cmd
}

func resetClusterOptions(ctx context.Context, env cli.Env, names []string, did string) error {
	defaults := map[string]string{}
	for _, name := range names {
		options, err := clusterOptions(ctx, env, name)
		if err != nil {
			return err
		}
		for _, o := range options {
			defaults[o.Key] = o.Default
		}
	}
	return setClusterOptions(ctx, env, defaults, did)
}
