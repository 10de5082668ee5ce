package option

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

func groupCommand(build cli.Builder) *cobra.Command {
	return cli.Group("option-group", "Manage named sets of options, which 'volume set VOLUME GROUP on' applies",
		groupListCommand(build), groupCreateCommand(build), groupDeleteCommand(build))
}

func groupListCommand(build cli.Builder) *cobra.Command {
	return build.Command("list [GROUP]", "List the groups, or the options of one", 0, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			groups, err := env.Client.OptionGroups(ctx)
			if err != nil {
				return fmt.Errorf("list the option groups: %w", err)
			}
			if len(args) == 0 {
				t := output.Table{{"NAME", "OPTIONS", "DESCRIPTION"}}
				for _, g := range groups {
					t.Add(g.Name, strconv.Itoa(len(g.Options)), g.Description)
				}
				return env.Console.Show(groups, func(p *output.Printer) { p.Table(t) })
			}
			i := slices.IndexFunc(groups, func(g api.OptionGroup) bool { return strings.EqualFold(g.Name, args[0]) })
			if i < 0 {
				return fmt.Errorf("group %q is unknown: 'glustercli volume option-group list' lists them", args[0])
			}
			t := output.Table{{"OPTION", "VALUE"}}
			for _, o := range groups[i].Options {
				t.Add(o.Name, o.OnValue)
			}
			return env.Console.Show(groups[i], func(p *output.Printer) { p.Table(t) })
		})
}

func groupCreateCommand(build cli.Builder) *cobra.Command {
	var req api.OptionGroupRequest
	cmd := build.Command("create GROUP {KEY VALUE... | -}", "Make a custom group, or replace one", 2, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) error {
			values, err := optionArguments(args[1:], env.Console.Stdin)
			if err != nil {
				return err
			}
			req.Name = args[0]
			for _, name := range slices.Sorted(maps.Keys(values)) {
				req.Options = append(req.Options, api.GroupOption{Name: name, OnValue: values[name]})
			}
			g, err := env.Client.CreateOptionGroup(ctx, req)
			if err != nil {
				return fmt.Errorf("create option group %s: %w", req.Name, err)
			}
			return env.Console.Done(g, "Stored option group %s. Apply it with 'glustercli volume set VOLUME %[1]s on'.", g.Name)
		})
	cmd.Flags().StringVar(&req.Description, "description", "", "`TEXT` that says what the group is for")
	levelFlags(cmd, &req.OptionLevels)
	return cmd
}

func groupDeleteCommand(build cli.Builder) *cobra.Command {
	return build.Command("delete GROUP", "Delete a custom group; volumes keep the options that it set", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			if err := env.Client.DeleteOptionGroup(ctx, args[0]); err != nil {
				return fmt.Errorf("delete option group %s: %w", args[0], err)
			}
			return env.Console.Done(map[string]string{"name": args[0]}, "Deleted option group %s.", args[0])
		})
}
