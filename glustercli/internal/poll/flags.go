package poll

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// AddWithin gives cmd the flag --within, which limits a wait.
func AddWithin(cmd *cobra.Command, within *time.Duration) {
	cmd.PersistentFlags().DurationVar(within, "within", 0, "fail after waiting this long, such as 90s or 10m (default no limit)")
}

// Flags are those of a command that starts long work.
type Flags struct {
	Wait   bool
	Within time.Duration
}

// Register gives cmd the flags --wait and --within. until ends the help of the first.
func (f *Flags) Register(cmd *cobra.Command, until string) {
	cmd.PersistentFlags().BoolVar(&f.Wait, "wait", false, "show progress until "+until)
	AddWithin(cmd, &f.Within)
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		if f.Within != 0 && !f.Wait {
			return errors.New("--within applies only with --wait")
		}
		return nil
	}
}
