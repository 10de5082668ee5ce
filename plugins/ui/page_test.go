package ui

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/browser"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the page in each state that is tested")

// manualTimers holds the page's timers until tick runs them, so that a test
// says when the page polls, and counts its requests.
const manualTimers = `{
	const timers = new Map();
	let last = 0;
	window.setTimeout = (run) => (timers.set(++last, run), last);
	window.clearTimeout = (id) => timers.delete(id);
	window.pending = () => timers.size;
	window.tick = () => Promise.all([...timers].map(([id, run]) => (timers.delete(id), run())));

	const fetch = window.fetch;
	window.requests = 0;
	// A slow machine must not look like a dead daemon.
	window.fetch = (url, options) => (requests++, fetch(url, {...options, signal: undefined}));
}`

const (
	headline    = ".verdict h2"
	volumeNames = ".matrix tbody th button"
)

// TestThePage has subtests so that Chromium starts only once.
func TestThePage(t *testing.T) {
	testns.Require(t, browser.Program)
	b := browser.Start(t)
	b.Prepare(manualTimers)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser.Browser)
	}{
		{"stays small with 1,000 volumes on 60 peers", largePool},
		{"shows users' text as text", markup},
		{"follows the pool and its daemon", updates},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, b.For(t)) })
	}
}

func open(t *testing.T, b *browser.Browser, p *fakePool) {
	t.Helper()
	b.Resize(1280, 900)
	b.Open(p.serve(t))
	b.Await("pending() === 1")
}

// tick has the page poll once, and returns when it has drawn the answers.
func tick(b *browser.Browser) { b.Eval("tick()", nil) }

func value[T any](b *browser.Browser, expression string) (result T) {
	b.Eval(expression, &result)
	return result
}

func picture(b *browser.Browser, name string) {
	if *screenshots != "" {
		b.Screenshot(filepath.Join(*screenshots, name+".png"))
	}
}

func requireFits(t *testing.T, b *browser.Browser) {
	t.Helper()
	require.Less(t, value[int](b, `document.querySelectorAll("*").length`), 2000)
	require.Zero(t, value[int](b, "document.documentElement.scrollWidth - innerWidth"), "the page is wider than its window")
}

func largePool(t *testing.T, b *browser.Browser) {
	p := newFakePool(60, 1000)
	p.ail(700, 0, api.HealthHealing, api.ReasonHealPending, "replicate-0 has entries to heal")
	p.ail(810, 1, api.HealthDegraded, api.ReasonBrickDeferred, "the brick on node-31 is not made yet")
	p.ail(890, 2, api.HealthDegraded, api.ReasonStorageLost, "the brick on node-52 has lost its storage")
	p.ail(999, 0, api.HealthUnavailable, api.ReasonBrickOffline, "the brick on node-39 is not running")
	p.ail(999, 2, api.HealthUnavailable, api.ReasonPeerOffline, "node-41 is offline")
	p.peers[41].Online = false
	p.devices[52].Error = "/dev/sdb cannot be read"
	p.devices[7].FreeSize = 1 << 30
	open(t, b, p)
	picture(b, "large")

	require.Equal(t, []string{"1 volume is unavailable"}, b.Texts(headline))
	require.Equal(t, []string{"2 volumes are degraded.", "Peer node-41 is offline.", "1 device has an error.", "1 volume is healing."},
		b.Texts(".verdict strong"))
	require.Equal(t, []string{"996 of 1,000 healthy", "59 of 60 online", "3 of 3 voters ready", "177 TiB free of 240 TiB"}, b.Texts(".figure"))
	require.Equal(t, []string{"node-41", "node-52", "node-7", "node-0"}, b.Texts(".peers h3")[:4])
	require.Equal(t, []string{"vol-999", "vol-890", "vol-810", "vol-700", "vol-0"}, b.Texts(volumeNames)[:5])
	require.Contains(t, b.Texts(".causes li"), "the brick on node-52 has lost its storage")
	requireFits(t, b)

	// Each ailing brick is in its peer's column, and no two states share a shape.
	require.Equal(t, []string{
		"node-39 Offline #icon-power", "node-41 Offline #icon-power", "node-52 Lost #icon-cross",
		"node-31 Deferred #icon-clock", "node-40 Healing #icon-heal",
	}, value[[]string](b, `[...document.querySelectorAll(".matrix .mark:not(.online)")].map(mark => [
		document.querySelector("thead tr").cells[mark.parentNode.cellIndex].title, mark.textContent,
		mark.querySelector("use").getAttribute("href"),
	].join(" "))`))

	b.Prefer("dark")
	picture(b, "large-dark")
	b.Resize(360, 1600)
	b.Await(`document.querySelectorAll("thead th").length <= 5`)
	picture(b, "large-narrow")
	b.Prefer("light")
	requireFits(t, b)
	require.Len(t, b.Texts(".matrix .mark:not(.online)"), 5, "a brick whose peer has no column is still drawn")
	b.Resize(1280, 900)

	b.Eval(`document.getElementById("volumes-next").focus()`, nil)
	b.Press("Enter")
	b.Press("Enter")
	require.Equal(t, []string{"51–75 of 1,000"}, b.Texts("#volumes .pager span"))

	b.Press("/")
	b.Type("NODE-52 degraded")
	require.Equal(t, []string{"vol-890"}, b.Texts(volumeNames))
	b.Press("Tab")
	b.Press("Enter")
	require.Equal(t, "Lost node-52:/dev/sdb replicate-0", b.Texts(".bricks li")[0])
	picture(b, "details")

	b.Press("/")
	b.Press("Escape")
	require.Len(t, b.Texts(volumeNames), 25)
	b.Eval(`document.getElementById("unhealthy-only").click()`, nil)
	require.Len(t, b.Texts(volumeNames), 4)
}

func markup(t *testing.T, b *browser.Browser) {
	var texts []string
	text := func(what string) string {
		texts = append(texts, fmt.Sprintf(`"'><b class="markup">%s</b>&amp;`, what))
		return texts[len(texts)-1]
	}
	p := newFakePool(3, 1)
	p.peers[0].Name, p.peers[0].Metadata[api.MetadataZone], p.peers[0].Online = text("peer"), text("zone"), false
	p.cluster.Members[0].Name = text("member")
	p.cluster.Conditions[0] = api.Condition{Type: api.ConditionReady, Status: api.ConditionFalse, Message: text("condition")}
	p.devices[0].Device, p.devices[0].Error = text("device"), text("device error")
	p.volumes[0].Name, p.volumes[0].Subvols[0].Bricks[0].RootDevice = text("volume"), text("brick")
	p.volumes[0].Metadata[text("key")] = text("value")
	p.ail(0, 0, api.HealthDegraded, "ACodeOfALaterRelease", text("reason"))
	p.events = []map[string]any{{"name": "volume.created", "data": map[string]string{"message": text("event")}, "timestamp": time.Now()}}
	open(t, b, p)
	b.Eval(fmt.Sprintf("document.querySelector(%q).click()", volumeNames), nil)
	p.change(func() { p.failing, p.failure = "volumes", text("failure") })
	before := value[string](b, "document.body.textContent")
	picture(b, "markup")
	require.Empty(t, b.Texts(".markup"))
	requireFits(t, b)
	tick(b)

	after := value[string](b, "document.body.textContent")
	for _, text := range texts {
		require.Contains(t, before+after, text)
	}
	require.Empty(t, b.Texts(".markup"))
}

func updates(t *testing.T, b *browser.Browser) {
	p := newFakePool(3, 3)
	p.failing, p.failure = "events", "the disk is full"
	open(t, b, p)
	require.Equal(t, []string{"The pool is healthy"}, b.Texts(headline))
	require.Contains(t, b.Texts("#events")[0], "the disk is full")
	picture(b, "healthy")

	// The keyboard's place follows a volume that moves.
	b.Eval(fmt.Sprintf("document.querySelector(%q).focus()", volumeNames), nil)
	p.ail(2, 0, api.HealthDegraded, api.ReasonSplitBrain, "choose a copy")
	tick(b)
	require.Equal(t, "1 volume has files in split-brain · Bricklayer", value[string](b, "document.title"))
	require.Equal(t, []string{"vol-2", "vol-0", "vol-1"}, b.Texts(volumeNames))
	require.Equal(t, []string{"vol-0"}, b.Texts(":focus"))

	p.ail(1, 0, api.HealthDegraded, api.ReasonStorageLost, "replace it")
	p.change(func() { p.volumes[1].Health.Redundancy = 0 })
	tick(b)
	require.Equal(t, []string{"1 volume has no copy to spare."}, b.Texts(".verdict strong"))

	p.change(func() { p.dead = true })
	tick(b)
	require.Equal(t, []string{"The daemon on node-0 does not answer"}, b.Texts(headline))
	require.Contains(t, b.Texts("#freshness")[0], "Not updated since")
	require.Len(t, b.Texts(".outdated "+volumeNames), 3)
	picture(b, "silent")
	p.change(func() { p.dead = false })

	const hide = `Object.defineProperty(document, "hidden", {value: %t, configurable: true});
		document.dispatchEvent(new Event("visibilitychange"))`
	requests := value[int](b, "requests")
	b.Eval(fmt.Sprintf(hide, true), nil)
	tick(b)
	require.Equal(t, []int{requests, 0}, value[[]int](b, "[requests, pending()]"), "a hidden page asks nothing and plans nothing")
	b.Eval(fmt.Sprintf(hide, false), nil)
	b.AwaitText("#freshness", "Live")
	require.Empty(t, b.Texts(".outdated"))
}
