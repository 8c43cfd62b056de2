package rig

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A Browser is one phone-sized tab of a headless Chromium, driven over the
// DevTools protocol.
type Browser struct {
	t        testing.TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	sent     int
	tab      string
}

// NewBrowser opens a page. The browser ends with the test.
func NewBrowser(t testing.TB, url string) *Browser {
	t.Helper()
	sandbox.NeedIsolation(t)
	b := &Browser{t: t}
	in, commands, err := os.Pipe()
	b.check(err)
	answers, out, err := os.Pipe()
	b.check(err)
	b.commands, b.answers, b.reader = commands, answers, bufio.NewReader(answers)

	// Its own sandbox refuses root; it is inside ours.
	cmd := exec.Command(sandbox.Need(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{in, out}, &syscall.SysProcAttr{Setpgid: true}
	b.check(cmd.Start())
	in.Close()
	out.Close()
	t.Cleanup(func() {
		fmt.Fprint(commands, `{"id":0,"method":"Browser.close"}`+"\x00")
		stuck := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
		defer stuck.Stop()
		_ = cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // any helper that lingers
		commands.Close()
		answers.Close()
	})

	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.tab = b.call("Target.attachToTarget", `{"targetId":%s,"flatten":true}`, target).SessionID
	b.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":780,"deviceScaleFactor":2,"mobile":true}`)
	b.call("Runtime.enable", "{}") // for the page's exceptions
	b.Open(url)
	return b
}

// Open goes to a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.call("Page.navigate", `{"url":%s}`, url)
	b.awaitFiles()
}

// awaitFiles loads the page again until it has all its files. Chromium gives up its requests whenever
// a network interface changes, as when another test starts a container.
func (b *Browser) awaitFiles() {
	b.t.Helper()
	b.Until(`document.readyState == "complete" && location.protocol != "about:" && (location.protocol != "chrome-error:" &&
		performance.getEntriesByType("resource").every((file) => !/\.(js|css)$/.test(file.name) || file.responseStatus) ||
		(location.reload(), false))`)
}

// Reload returns once the old page is gone.
func (b *Browser) Reload() {
	b.t.Helper()
	b.Eval("window.old = true")
	b.call("Page.reload", "{}")
	b.Until("!window.old")
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// A devtoolsResult has the fields of all the results that we read.
type devtoolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct {
		Value    json.RawMessage
		ObjectID string
	}
}

func quoted(text string) string {
	data, _ := json.Marshal(text) // a string always encodes
	return string(data)
}

// call puts each of texts in params as a JSON string.
func (b *Browser) call(method, params string, texts ...string) devtoolsResult {
	b.t.Helper()
	var args []any
	for _, text := range texts {
		args = append(args, quoted(text))
	}
	b.sent++
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.sent, b.tab, method, fmt.Sprintf(params, args...))
	b.check(err)
	b.check(b.answers.SetReadDeadline(time.Now().Add(Patience)))
	for {
		message, err := b.reader.ReadBytes(0)
		b.check(err)
		var answer struct {
			ID     int
			Method string
			Params json.RawMessage
			Result devtoolsResult
		}
		if b.check(json.Unmarshal(message[:len(message)-1], &answer)); answer.ID == b.sent {
			return answer.Result
		}
		if answer.Method == "Runtime.exceptionThrown" {
			b.t.Errorf("the page's script failed: %s", answer.Params)
		}
	}
}

// Eval returns a JavaScript expression's value as a string, or "" if it throws.
func (b *Browser) Eval(expression string) (value string) {
	b.t.Helper()
	result := b.call("Runtime.evaluate", `{"expression":%s,"awaitPromise":true}`, "Promise.resolve("+expression+").then(String)")
	_ = json.Unmarshal(result.Result.Value, &value) // none while the page loads
	return value
}

// Until waits until a JavaScript expression is true.
func (b *Browser) Until(expression string) {
	b.t.Helper()
	if !poll(func() bool { return b.Eval("Boolean("+expression+")") == "true" }) {
		b.t.Fatalf("it never became true that %s:\n%s", expression, b.Text())
	}
}

// HoldTimers keeps the timers that the page sets from now on from firing until the result is called. What the page
// shows for a moment then stays, on however busy a machine.
func (b *Browser) HoldTimers() (resume func()) {
	b.t.Helper()
	b.Eval(`(() => {
		const original = setTimeout, resumed = Promise.withResolvers()
		window.setTimeout = (fire, delay) => original(() => resumed.promise.then(fire), delay)
		window.resumeTimers = () => { window.setTimeout = original; resumed.resolve() }
	})()`)
	return func() { b.Eval("resumeTimers()") }
}

// Text returns what the page shows.
func (b *Browser) Text() string {
	b.t.Helper()
	return b.Eval("document.body.innerText")
}

// WaitFor waits until the page shows all of texts.
func (b *Browser) WaitFor(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Until("document.body.innerText.includes(" + quoted(text) + ")")
	}
}

// WaitGone waits until the page no longer shows text.
func (b *Browser) WaitGone(text string) {
	b.t.Helper()
	b.Until("!document.body.innerText.includes(" + quoted(text) + ")")
}

// A Spot is a point on the screen.
type Spot struct{ X, Y float64 }

// findControl gives the middle of the first control inside a selector that holds a text and would take a tap.
const findControl = `[...document.querySelectorAll(%s + " :is(a, button:enabled, summary):not(.moving *)")]
	.filter(e => e.checkVisibility({visibilityProperty: true}) && (e.ariaLabel ?? e.innerText).includes(%s))
	.map(e => {
		e.scrollIntoView({block: "nearest"})
		const {x, y, width, height} = e.getBoundingClientRect(), spot = {x: x + width/2, y: y + height/2}
		return e.contains(document.elementFromPoint(spot.x, spot.y)) && JSON.stringify(spot)
	}).find(Boolean)`

// Find waits for a control that holds text, inside the elements that match a CSS selector. It scrolls there.
func (b *Browser) Find(inside, text string) (spot Spot) {
	b.t.Helper()
	if !poll(func() bool {
		return json.Unmarshal([]byte(b.Eval(fmt.Sprintf(findControl, quoted(inside), quoted(text)))), &spot) == nil
	}) {
		b.t.Fatalf("nothing to tap in %s says %q:\n%s", inside, text, b.Text())
	}
	return spot
}

// Tap presses and releases at a spot, whatever is there.
func (b *Browser) Tap(at Spot) {
	b.t.Helper()
	b.Press(at)
	b.Release(at)
}

// Press is the first half of a Tap.
func (b *Browser) Press(at Spot) { b.t.Helper(); b.pointer("mousePressed", at) }

// Release is the second half.
func (b *Browser) Release(at Spot) { b.t.Helper(); b.pointer("mouseReleased", at) }

func (b *Browser) pointer(event string, at Spot) {
	b.t.Helper()
	b.call("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,"x":%f,"y":%f,"button":"left","clickCount":1}`, event, at.X, at.Y))
}

// Click taps the first control that holds text.
func (b *Browser) Click(text string) {
	b.t.Helper()
	b.Tap(b.Find("body", text))
}

// Fill waits for the field that matches a CSS selector, and replaces its text.
func (b *Browser) Fill(field, text string) {
	b.t.Helper()
	b.Until(`[document.querySelector(` + quoted(field) + `)].every(e => (e.focus(), e.select(), e === document.activeElement))`)
	b.call("Input.insertText", `{"text":%s}`, text)
}

// PickFile answers the file input that matches a CSS selector.
func (b *Browser) PickFile(input, path string) {
	b.t.Helper()
	object := b.call("Runtime.evaluate", `{"expression":%s}`, "document.querySelector("+quoted(input)+")").Result.ObjectID
	b.call("DOM.setFileInputFiles", `{"objectId":%s,"files":[%s]}`, object, path)
}

// Snap is [Terminal.Snap] for a page.
func (b *Browser) Snap(name string) {
	b.t.Helper()
	dir := os.Getenv("MJ_TEST_SHOTS")
	if dir == "" {
		return
	}
	b.Until(`![...document.querySelectorAll(".moving")].length`)
	for _, theme := range []string{"dark", "light"} {
		b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%s}]}`, theme)
		b.check(os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), b.call("Page.captureScreenshot", "{}").Data, 0o644))
	}
}
