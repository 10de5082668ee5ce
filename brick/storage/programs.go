package storage

import (
	"fmt"
	"os/exec"
)

// NeedProgram fails, naming the Debian package, if a program is not installed.
func NeedProgram(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not in PATH: install the Debian package %s", program, debianPackage)
	}
	return nil
}

// CheckFilesystems looks for the programs that Format and GrowFilesystem run.
func CheckFilesystems() error {
	for _, need := range [][2]string{
		{"mkfs.xfs", "xfsprogs"}, {"xfs_growfs", "xfsprogs"},
		{"resize2fs", "e2fsprogs"}, {"e2fsck", "e2fsprogs"},
	} {
		if err := NeedProgram(need[0], need[1]); err != nil {
			return err
		}
	}
	return nil
}
