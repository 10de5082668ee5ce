package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheMostExactKnownVersionWins(t *testing.T) {
	build := func(module, modified string) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: module}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: modified},
		}}
	}
	assert.Equal(t, "v2.0.0", describe("v2.0.0", build("v1.0.0", "false")))
	assert.Equal(t, "v1.0.0", describe("", build("v1.0.0", "false")))
	assert.Equal(t, "devel-0123456789ab", describe("", build("(devel)", "false")))
	assert.Equal(t, "devel-0123456789ab+dirty", describe("", build("", "true")))
	assert.Equal(t, "devel", describe("", &debug.BuildInfo{}))
	assert.Equal(t, "devel", describe("", nil))
}
