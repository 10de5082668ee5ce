package glustercli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// boolFlag is a boolean flag that also takes on, yes, enable and their opposites.
type boolFlag struct{ pflag.Value }

func (b boolFlag) Set(text string) error {
	value, ok := spell.Bool(text)
	if !ok {
		return errors.New("write on or off")
	}
	return b.Value.Set(strconv.FormatBool(value))
}

func (boolFlag) IsBoolFlag() bool { return true }

// acceptSpellings has the flags of cmd and the commands below it read booleans and numbers as people type them.
func acceptSpellings(cmd *cobra.Command) {
	accept := func(f *pflag.Flag) {
		spell.Decimal(f)
		if f.Value.Type() == "bool" {
			f.Value = boolFlag{f.Value}
		}
	}
	cmd.Flags().VisitAll(accept)
	cmd.PersistentFlags().VisitAll(accept)
	for _, sub := range cmd.Commands() {
		acceptSpellings(sub)
	}
}
