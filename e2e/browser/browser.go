// Package browser gives tests of the status page a headless Chromium, through
// chromedp. That speaks to it over a pair of pipes, so no port is opened, and
// the browser ends with the test's process however that ends.
//
// Every method fails the test instead of returning an error.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
)

// Program is Debian's small build of Chromium.
const Program = "chromium-headless-shell"

// timeout bounds each call and each wait. It is no claim about speed.
const timeout = 3 * time.Minute

// Browser is Chromium with one tab. It is for one goroutine at a time.
type Browser struct {
	t testing.TB
	// tab ends when the browser has gone.
	tab    context.Context
	events *events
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

	allocator, stop := chromedp.NewExecAllocator(context.Background(), options(dir, output)...)
	b := &Browser{t: t, events: &events{}}
	var closeTab context.CancelFunc
	b.tab, closeTab = chromedp.NewContext(allocator, chromedp.WithListener(b.events.note))
	t.Cleanup(func() {
		// This returns once the browser has gone, so that its files can be removed.
		stop()
		closeTab()
		assert.NoError(t, output.Close())
		for _, text := range b.events.pageErrors() {
			t.Errorf("the browser complained: %s", text)
		}
		if t.Failed() {
			printed, _ := os.ReadFile(output.Name())
			t.Logf("Chromium's output:\n%s", printed)
		}
	})

	// The browser lives as long as the context of the first call, so that takes no deadline.
	defer time.AfterFunc(timeout, stop).Stop()
	require.NoError(t, chromedp.Do(b.tab), "start Chromium")
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.Resize(1280, 900)
	return b
}

// options has Chromium keep its files in dir.
func options(dir string, output io.Writer) []chromedp.ExecAllocatorOption {
	all := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(Program),
		chromedp.UserDataDir(filepath.Join(dir, "profile")),
		chromedp.CombinedOutput(output),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("font-render-hinting", "none"),
		// Chromium would otherwise call the machine's message buses.
		chromedp.Env("HOME="+dir, "DBUS_SYSTEM_BUS_ADDRESS=disabled:", "DBUS_SESSION_BUS_ADDRESS=disabled:"),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		}),
	}
	for _, flag := range []string{
		"no-proxy-server", "disable-background-networking", "disable-component-update",
		// The tests run as root, which Chromium's sandbox does not allow.
		"no-sandbox", "no-zygote", "single-process",
		"disable-gpu", "disable-gpu-watchdog", "disable-software-rasterizer", "disable-dev-shm-usage", "disable-hang-monitor",
		"hide-scrollbars", "disable-lcd-text",
	} {
		all = append(all, chromedp.Flag(flag, true))
	}
	return all
}

// For returns the same browser for use in a subtest.
func (b *Browser) For(t testing.TB) *Browser { return &Browser{t: t, tab: b.tab, events: b.events} }

func try[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.tab, timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	require.NoError(b.t, err)
	return result
}

func call[P, R any](b *Browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	return run(b, func(ctx context.Context, tab *chromedp.Target) (R, error) { return cdp.Call(ctx, tab, command, params) })
}

// Prepare has each page that is opened from now on run a script first.
func (b *Browser) Prepare(script string) {
	b.t.Helper()
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
}

// Open loads a page, and returns once it has run its scripts. It repeats only
// a load that Chromium itself broke off.
func (b *Browser) Open(url string) {
	b.t.Helper()
	for deadline := time.Now().Add(timeout); !b.load(url); {
		require.True(b.t, time.Now().Before(deadline), "open %s: the machine's network keeps changing", url)
		b.t.Log("the machine's network changed while the page loaded; loading it again")
	}
}

func (b *Browser) load(url string) (whole bool) {
	b.t.Helper()
	b.Eval("window.left = true", nil)
	b.events.interrupted.Store(false)
	outcome := call(b, page.Navigate, page.NavigateParams{URL: url})
	if outcome.ErrorText != networkChanged {
		require.Empty(b.t, outcome.ErrorText, "open %s", url)
	}
	b.Await(`!window.left && document.readyState === "complete"`)
	return outcome.ErrorText == "" && !b.events.interrupted.Load()
}

// Resize sets the size of the window, in CSS pixels.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(int64(width), int64(height)))
}

// Prefer sets the user's colour scheme, "light" or "dark".
func (b *Browser) Prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
}

// Type enters text where the focus is.
func (b *Browser) Type(text string) {
	b.t.Helper()
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// Press presses "Enter", "Tab", "Escape" or the key of a character.
func (b *Browser) Press(key string) {
	b.t.Helper()
	code := map[string]int64{"Enter": '\r', "Tab": '\t', "Escape": 0x1b}[key]
	text := key
	if code != 0 {
		text = string(rune(code))
	}
	// chromedp.KeyEvent would type the character even if the page has taken the key for itself.
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: key, Text: text, WindowsVirtualKeyCode: code})
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyUp, Key: key, WindowsVirtualKeyCode: code})
}

// Screenshot writes what the window shows to a PNG file.
func (b *Browser) Screenshot(file string) {
	b.t.Helper()
	require.NoError(b.t, os.WriteFile(file, run(b, chromedp.CaptureScreenshot()), 0o644))
}

// Eval runs JavaScript in the page, and stores its value in result unless that is nil.
func (b *Browser) Eval(script string, result any) {
	b.t.Helper()
	require.NoError(b.t, b.eval(script, result))
}

func (b *Browser) eval(script string, result any) error {
	value, err := try(b, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", script, err)
	case result == nil:
		return nil
	}
	return json.Unmarshal(value, result)
}

// Await waits until a JavaScript expression is true. It asks from outside, since
// a test may hold the page's timers.
func (b *Browser) Await(condition string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, timeout)
	defer cancel()
	var last error
	err := retry.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}.Until(ctx, func() (holds bool, _ error) {
		// An error may only mean that the page is being replaced.
		last = b.eval("Boolean("+condition+")", &holds)
		return holds, nil
	})
	if err != nil {
		var text string
		_ = b.eval("document.body.innerText", &text) // only adds detail
		b.t.Fatalf("waiting until %s: last error: %v; the page shows:\n%s", condition, last, text)
	}
}

// textsOf is JavaScript for the texts of the visible elements that match a
// selector, each with its white space collapsed.
func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility())`+
		`.map(e => e.innerText.replace(/\s+/g, " ").trim())`, selector)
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
