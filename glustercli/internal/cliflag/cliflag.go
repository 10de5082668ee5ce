// Package cliflag reads flags as people type them: booleans, numbers, sizes and times.
package cliflag

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/api/client"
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

// AcceptSpellings has the flags of cmd and the commands below it read booleans and numbers as people type them.
func AcceptSpellings(cmd *cobra.Command) {
	accept := func(f *pflag.Flag) {
		spell.Decimal(f)
		if f.Value.Type() == "bool" {
			f.Value = boolFlag{f.Value}
		}
	}
	cmd.Flags().VisitAll(accept)
	cmd.PersistentFlags().VisitAll(accept)
	for _, sub := range cmd.Commands() {
		AcceptSpellings(sub)
	}
}

// ParseTimeout reads the value of --timeout: seconds, or a duration.
func ParseTimeout(text string) (time.Duration, error) {
	duration := text
	if strings.Trim(text, "0123456789.") == "" {
		duration += "s"
	}
	d, err := time.ParseDuration(duration)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("--timeout %q is not a time to wait: write seconds, such as 30, or a duration, such as 2m", text)
	}
	return d, nil
}

// AddFilter gives cmd the flags --key and --value, which set filter.
func AddFilter(cmd *cobra.Command, filter *client.Filter) {
	cmd.Flags().StringVar(&filter.Key, "key", "", "only those whose metadata has this key")
	cmd.Flags().StringVar(&filter.Value, "value", "", "only those whose metadata has this value")
}
