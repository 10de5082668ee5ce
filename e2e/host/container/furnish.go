package container

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

const (
	namesDir = "/etc/names"
	// loopNodes is more than the loop devices of all hosts at once.
	loopNodes = 1024
)

func (*platform) Furnish(spec site.Spec, b *site.Boot) (string, error) {
	if spec.System != "" {
		return "", fmt.Errorf("a container has its image's programs, and cannot take those of %s", spec.System)
	}
	var link []byte
	err := b.Enter(func() (err error) {
		if err := errors.Join(useNames(), makeLoopNodes(), protectPrograms(), mirrorRoot(spec.Root)); err != nil {
			return err
		}
		link, err = os.ReadFile("/sys/class/net/eth0/iflink")
		return err
	})
	if err != nil {
		return "", err
	}
	index, err := strconv.Atoi(strings.TrimSpace(string(link)))
	if err != nil {
		return "", fmt.Errorf("the other end of eth0: %w", err)
	}
	port, err := net.InterfaceByIndex(index)
	if err != nil {
		return "", fmt.Errorf("the other end of eth0: %w", err)
	}
	// Some engines give even an internal network a default route, and not every
	// client can ask every engine for a MAC address.
	return port.Name, site.IP(b.Net(), "link set eth0 address "+spec.MAC, "route flush exact 0.0.0.0/0")
}

// useNames replaces the engine's name service, which forgets a host that is off.
func useNames() error {
	if err := unix.Unmount("/etc/hosts", 0); err != nil {
		return fmt.Errorf("unmount /etc/hosts: %w", err)
	}
	return errors.Join(
		os.Remove("/etc/hosts"),
		os.Symlink(namesDir+"/hosts", "/etc/hosts"),
		os.WriteFile("/etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files\n"), 0o644))
}

// makeLoopNodes is for mount(8) and losetup(8), which make none: the /dev of a
// container shows no device that is younger than the container.
func makeLoopNodes() error {
	text, err := os.ReadFile("/sys/module/loop/parameters/max_part")
	if err != nil {
		return err
	}
	partitions, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("the loop module's max_part: %w", err)
	}
	for i := range loopNodes {
		node, device := fmt.Sprintf("/dev/loop%d", i), unix.Mkdev(7, uint32(i*(partitions+1)))
		if err := unix.Mknod(node, unix.S_IFBLK|0o600, int(device)); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("make %s: %w", node, err)
		}
	}
	return nil
}

// protectPrograms makes /usr read-only, as it is on every host.
func protectPrograms() error {
	for _, flags := range []uintptr{unix.MS_BIND, unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY} {
		if err := unix.Mount("/usr", "/usr", "", flags, ""); err != nil {
			return fmt.Errorf("make /usr read-only: %w", err)
		}
	}
	return nil
}

// mirrorRoot shows the container's files again under the host's own root. The
// kernel then names the file of each loop device in a way that says whose it is.
func mirrorRoot(root string) error {
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("/", root, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mount / on %s: %w", root, err)
	}
	if err := unix.Mount("fusectl", root+site.FUSEControl, "fusectl", 0, ""); err != nil {
		return fmt.Errorf("mount %s: %w", site.FUSEControl, err)
	}
	return nil
}
