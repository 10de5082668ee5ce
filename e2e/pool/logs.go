package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

const consoleTailLines = 40

// newLogs makes the directory that a scenario's hosts log to. Only success
// removes it, so a run that is killed leaves its logs too.
func (r *Rig) newLogs(t T, keep bool) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(r.logDir, 0o755))
	require.NoError(t, giveToSudoer(r.logDir))
	dir, err := os.MkdirTemp(r.logDir, strings.ReplaceAll(t.Name(), "/", "-")+"-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if !t.Failed() && !keep {
			assert.NoError(t, os.RemoveAll(dir))
			return
		}
		t.Logf("every host's logs are in %s", dir)
		assert.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, giveToSudoer(path))
		}))
	})
	return dir
}

// giveToSudoer lets the user who called sudo, if any, read and remove a file.
func giveToSudoer(path string) error {
	uid, err := strconv.Atoi(os.Getenv("SUDO_UID"))
	if err != nil {
		return nil
	}
	return os.Lchown(path, uid, -1)
}

// Console returns all that the peer's daemons have printed.
func (p *Peer) Console() string {
	path, err := p.Host.OutsidePath(host.ConsolePath)
	if err != nil {
		return err.Error()
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// AwaitLogged waits until the peer's daemons have printed a text after the
// first skip bytes of Console.
func (p *Peer) AwaitLogged(skip int, text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s logs %q", p.Name(), text), func(context.Context) error {
		if log := p.Console()[skip:]; !strings.Contains(log, text) {
			return fmt.Errorf("its log ends with %q", log[max(0, len(log)-500):])
		}
		return nil
	})
}

func (p *Pool) printConsoles() {
	for _, peer := range p.Peers {
		lines := strings.Split(strings.TrimSpace(peer.Console()), "\n")
		p.t.Logf("the log of %s ends:\n%s", peer.Name(), strings.Join(lines[max(0, len(lines)-consoleTailLines):], "\n"))
	}
}
