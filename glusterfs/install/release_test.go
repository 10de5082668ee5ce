package install_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
)

func TestOnlyReleasesFromTheTestedOnesToTheNextMajorAreKnown(t *testing.T) {
	caution := func(release string) string {
		return install.ReleaseAt("/usr/lib/glusterfs/" + release + "/xlator").Caution()
	}
	for _, release := range []string{"10.3", "10.5", "10.10", "11.1", "11.2"} {
		assert.Empty(t, caution(release), release)
	}
	for _, release := range []string{"9.6", "10.1", "11.0", "11.0rc0", "12.1", "12dev", "110.3", "2025.01.01"} {
		assert.Contains(t, caution(release), "GlusterFS "+release+" is not a release that Bricklayer knows")
	}
}
