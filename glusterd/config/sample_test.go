package config

import (
	"regexp"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func TestTheSampleConfigurationShowsEverySettingWithItsDefault(t *testing.T) {
	defaults, err := load(t, "")
	require.NoError(t, err)
	uncommented := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(Sample(), "$1")
	for _, file := range []string{Sample(), uncommented} {
		cfg, err := load(t, file)
		require.NoError(t, err)
		require.Equal(t, defaults, cfg)
	}
	settings().VisitAll(func(f *pflag.Flag) {
		if f.Name != "config" {
			require.Contains(t, uncommented, "\n"+f.Name+" = ")
		}
	})
}
