package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// bareSwitch matches a line such as "restauth = off". It is not TOML, and can
// mean only one thing.
var bareSwitch = regexp.MustCompile(`(?im)^([ \t]*[\w-]+[ \t]*=[ \t]*)(on|off|y|yes|n|no|enabled?|disabled?|true|false)([ \t\r]*(?:#.*)?)$`)

func readConfigFile(v *viper.Viper) error {
	path := v.GetString("config")
	if path == "" {
		if _, err := os.Stat(DefaultFile); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		path = DefaultFile
	}
	text, err := os.ReadFile(path)
	if err == nil {
		v.SetConfigType("toml")
		err = v.ReadConfig(bytes.NewReader(bareSwitch.ReplaceAll(spell.UTF8(text), []byte(`$1"$2"$3`))))
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf(`the configuration file %s, line %d: %w; write a setting as name = "value"`, path, line, syntax)
	}
	if err != nil {
		return fmt.Errorf("the configuration file %s: %w", path, err)
	}
	return nil
}

// unknownKeys has a warning for each key of the file that is no setting. They
// are not errors, since a file that was written for GlusterD2 has some.
func unknownKeys(v *viper.Viper) (warnings []string) {
	var known []string
	settings().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })

	for _, key := range slices.Sorted(slices.Values(v.AllKeys())) {
		if !v.InConfig(key) || slices.Contains(known, key) {
			continue
		}
		hint := spell.Hint(key, known, "; glusterd2 --help lists the settings")
		if table, name, nested := strings.Cut(key, "."); nested && slices.Contains(known, name) {
			hint = fmt.Sprintf("; remove the line [%s] above it", table)
		}
		warnings = append(warnings, fmt.Sprintf("the configuration file has the unknown key %q, which is ignored%s", key, hint))
	}
	return warnings
}
