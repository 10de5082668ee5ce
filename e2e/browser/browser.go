// Package browser drives headless Chromium, for tests of the status page. It
// speaks the DevTools protocol over a pair of pipes, so no port is opened, and
// the browser ends with the test's process however that ends.
//
// Every method fails the test instead of returning an error.
package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Program is Debian's small build of Chromium.
const Program = "chromium-headless-shell"

// patience bounds each call and each wait. It is no claim about speed.
const patience = 3 * time.Minute

// Browser is Chromium with one tab. It is for one goroutine at a time.
type Browser struct {
	t    testing.TB
	pipe *pipe
}

// Need ends a test if Chromium is missing: as a failure if CI=true, and
// otherwise as a skip.
func Need(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath(Program); err != nil {
		lack := t.Skipf
		if os.Getenv("CI") == "true" {
			lack = t.Fatalf
		}
		lack("this test needs the program %s, which scripts/setup installs", Program)
	}
}

// Start starts a browser that can reach 127.0.0.1 and nothing else. When the
// test ends, it fails if a page threw an exception or broke its security policy.
func Start(t testing.TB) *Browser {
	t.Helper()
	Need(t)
	dir := t.TempDir()
	output, err := os.Create(filepath.Join(dir, "output"))
	require.NoError(t, err)
	defer output.Close()
	theirsIn, oursOut, err := os.Pipe()
	require.NoError(t, err)
	defer theirsIn.Close()
	oursIn, theirsOut, err := os.Pipe()
	require.NoError(t, err)
	defer theirsOut.Close()

	cmd := exec.Command(Program, "--remote-debugging-pipe", "--user-data-dir="+filepath.Join(dir, "profile"),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update",
		// The tests run as root, which Chromium's sandbox does not allow.
		"--no-sandbox", "--no-zygote", "--single-process",
		"--disable-gpu", "--disable-gpu-watchdog", "--disable-software-rasterizer", "--disable-dev-shm-usage", "--disable-hang-monitor",
		"--hide-scrollbars", "--font-render-hinting=none", "--disable-lcd-text")
	// Chromium would otherwise call the machine's message buses.
	cmd.Env = append(os.Environ(), "HOME="+dir, "DBUS_SYSTEM_BUS_ADDRESS=disabled:", "DBUS_SESSION_BUS_ADDRESS=disabled:")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{theirsIn, theirsOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())

	b := &Browser{t: t, pipe: newPipe(oursIn, oursOut)}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait() // it reports the signal
		b.pipe.close()
		for _, complaint := range b.pipe.complaints {
			t.Errorf("the browser complained: %s", complaint)
		}
		if t.Failed() {
			printed, _ := os.ReadFile(output.Name())
			t.Logf("Chromium's output:\n%s", printed)
		}
	})

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.pipe.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", nil, nil)
	}
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	b.Resize(1280, 900)
	return b
}

// For returns the same browser for use in a subtest.
func (b *Browser) For(t testing.TB) *Browser { return &Browser{t: t, pipe: b.pipe} }

func (b *Browser) call(method string, p params, result any) {
	b.t.Helper()
	require.NoError(b.t, b.pipe.call(method, p, result))
}

// Prepare has each page that is opened from now on run a script first.
func (b *Browser) Prepare(script string) {
	b.t.Helper()
	b.call("Page.addScriptToEvaluateOnNewDocument", params{"source": script}, nil)
}

// Open loads a page, and returns once it has run its scripts. It repeats only
// a load that Chromium itself broke off.
func (b *Browser) Open(url string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !b.load(url); {
		require.True(b.t, time.Now().Before(deadline), "open %s: the machine's network keeps changing", url)
		b.t.Log("the machine's network changed while the page loaded; loading it again")
	}
}

func (b *Browser) load(url string) (whole bool) {
	b.t.Helper()
	b.Eval("window.left = true", nil)
	b.pipe.interrupted = false
	var outcome struct{ ErrorText string }
	b.call("Page.navigate", params{"url": url}, &outcome)
	if outcome.ErrorText != networkChanged {
		require.Empty(b.t, outcome.ErrorText, "open %s", url)
	}
	b.Await(`!window.left && document.readyState === "complete"`)
	return outcome.ErrorText == "" && !b.pipe.interrupted
}

// Resize sets the size of the window, in CSS pixels.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Prefer sets the user's colour scheme, "light" or "dark".
func (b *Browser) Prefer(scheme string) {
	b.t.Helper()
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Type enters text where the focus is.
func (b *Browser) Type(text string) {
	b.t.Helper()
	b.call("Input.insertText", params{"text": text}, nil)
}

// Press presses "Enter", "Tab", "Escape" or the key of a character.
func (b *Browser) Press(key string) {
	b.t.Helper()
	code := map[string]int{"Enter": '\r', "Tab": '\t', "Escape": 0x1b}[key]
	text := key
	if code != 0 {
		text = string(rune(code))
	}
	b.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code}, nil)
	b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
}

// Screenshot writes what the window shows to a PNG file.
func (b *Browser) Screenshot(file string) {
	b.t.Helper()
	var image struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &image)
	require.NoError(b.t, os.WriteFile(file, image.Data, 0o644))
}

// Eval runs JavaScript in the page, and stores its value in result unless that is nil.
func (b *Browser) Eval(script string, result any) {
	b.t.Helper()
	require.NoError(b.t, b.eval(script, result))
}

func (b *Browser) eval(script string, result any) error {
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	err := b.pipe.call("Runtime.evaluate", params{"expression": script, "returnByValue": true, "awaitPromise": true}, &answer)
	switch {
	case err != nil:
		return err
	case answer.ExceptionDetails != nil:
		return fmt.Errorf("%s threw %s", script, answer.ExceptionDetails)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer.Result.Value, result)
}

// Await waits until a JavaScript expression is true.
func (b *Browser) Await(condition string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		var holds bool
		// An error may only mean that the page is being replaced.
		err := b.eval("Boolean("+condition+")", &holds)
		if holds {
			return
		}
		if b.pipe.broken || time.Now().After(deadline) {
			var page string
			_ = b.eval("document.body.innerText", &page) // only adds detail
			b.t.Fatalf("waiting until %s: last error: %v; the page shows:\n%s", condition, err, page)
		}
		time.Sleep(pause)
	}
}

// textsOf is JavaScript for the texts of the visible elements that match a
// selector, each with its white space collapsed.
func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\s+/g, " ").trim())`, selector)
}

// Texts returns the text of each visible element that matches a CSS selector.
func (b *Browser) Texts(selector string) []string {
	b.t.Helper()
	var texts []string
	b.Eval(textsOf(selector), &texts)
	return texts
}

// AwaitText waits until a visible element that matches a selector has the text in it.
func (b *Browser) AwaitText(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("%s.some(text => text.includes(%q))", textsOf(selector), text))
}
