package lvm

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReportThatFailsSaysWhy(t *testing.T) {
	if _, err := exec.LookPath("lvm"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip(err)
	}
	_, err := lvm(t.Context(), "/dev/null", "lvs", append(reportArgs(volumeFields), "absent")...)
	require.ErrorContains(t, err, `Volume group "absent" not found`)
}
