package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

const sampleHeader = `# Settings of glusterd2(8), each shown with its default. To change one, remove
# the # before it. A flag, or a variable such as GD2_LEASE_TTL, overrides this file.
#
# "glusterd2 --check" tries the settings. Once every peer has them, "glustercli
# cluster rollout" restarts the daemons one at a time, with the bricks running.
`

// Sample returns a configuration file that explains each setting and
// changes none.
func Sample() string {
	var text strings.Builder
	text.WriteString(sampleHeader)
	settings().VisitAll(func(f *pflag.Flag) {
		if f.Name == "config" {
			return
		}
		value := strconv.Quote(f.DefValue)
		if list, ok := f.Value.(pflag.SliceValue); ok {
			value = `["` + strings.Join(list.GetSlice(), `", "`) + `"]`
		} else if kind := f.Value.Type(); kind == "bool" || kind == "int" {
			value = f.DefValue
		}
		_, usage := pflag.UnquoteUsage(f)
		fmt.Fprintf(&text, "\n# %s.\n#%s = %s\n", strings.ToUpper(usage[:1])+usage[1:], f.Name, value)
	})
	return text.String()
}
