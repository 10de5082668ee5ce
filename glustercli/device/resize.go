package device

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func resizeCommand(build cli.Builder) *cobra.Command {
	var flagged string
	cmd := build.Command("resize PEER[,PEER...] DEVICE SIZE|max", "Change the cap on a device, or lift it", 2, 3,
		func(ctx context.Context, env cli.Env, args []string) error {
			device, err := devicePath(args[1])
			if err != nil {
				return err
			}
			limit, err := capOf(append(args[2:], flagged))
			if err != nil {
				return err
			}
			return onDevices(ctx, env, args[0], func(peer api.Peer) (api.Device, string, error) {
				d, err := env.Client.ResizeDevice(ctx, peer.ID, device, limit)
				if err != nil {
					return d, "", fmt.Errorf("resize device %s of %s: %w", device, peer.Name, err)
				}
				kind := "is capped at"
				if limit == 0 {
					kind = "has no cap, and holds"
				}
				return d, fmt.Sprintf("Device %s of %s %s %s, with %s free.",
					device, peer.Name, kind, size.Format(d.TotalSize), size.Format(d.FreeSize)), nil
			})
		})
	cmd.Long = `Change the most that bricks may take from a device. No brick changes.

"max" lifts the cap. A device with no cap grows with its disk or file system,
and needs no command for that.`
	cmd.Example = `  glustercli device resize node1 /srv/bricks 200G
  glustercli device resize node1,node2,node3 /dev/sdb max`
	cmd.Flags().StringVar(&flagged, "size", "", "the `SIZE`, as in 'device add'")
	return cmd
}

// capOf reads the one word that is not empty. It returns 0 for no cap.
func capOf(words []string) (uint64, error) {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	switch {
	case len(words) != 1:
		return 0, errors.New(`give one size, such as 200G, or "max" for no cap`)
	case slices.Contains([]string{"max", "none", "unlimited"}, strings.ToLower(strings.TrimSpace(words[0]))):
		return 0, nil
	case strings.HasPrefix(words[0], "+"):
		return 0, fmt.Errorf("size %q is an increase: give the new total", words[0])
	}
	return size.Parse(words[0])
}
