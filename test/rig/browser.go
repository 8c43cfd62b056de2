package rig

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	b.call("Page.navigate", `{"url":%s}`, url)
	return b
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
	Result              struct{ Value json.RawMessage }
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
			Result devtoolsResult
		}
		if b.check(json.Unmarshal(message[:len(message)-1], &answer)); answer.ID == b.sent {
			return answer.Result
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

// WaitFor waits until the page shows all of texts.
func (b *Browser) WaitFor(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			if page := b.Eval("document.body.innerText"); strings.Contains(page, text) {
				break
			} else if time.Since(began) > Patience {
				b.t.Fatalf("the page never showed %q:\n%s", text, page)
			}
		}
	}
}

// Click waits for a button or link in view that holds text, and clicks on it.
func (b *Browser) Click(text string) {
	b.t.Helper()
	Eventually(b.t, "something to click that says "+text, func() bool {
		return b.Eval(`[...document.querySelectorAll("a, button:enabled")].filter(e => e.checkVisibility() && e.innerText.includes(`+quoted(text)+`)).slice(0, 1).map(e => e.click()).length`) == "1"
	})
}

// Fill replaces the text of the field with that id.
func (b *Browser) Fill(id, text string) {
	b.t.Helper()
	b.Eval(`[document.getElementById(` + quoted(id) + `)].map(e => [e.focus(), e.select()])`)
	b.call("Input.insertText", `{"text":%s}`, text)
}

// Snap is [Terminal.Snap] for a page.
func (b *Browser) Snap(name string) {
	b.t.Helper()
	dir := os.Getenv("MJ_TEST_SHOTS")
	if dir == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%s}]}`, theme)
		b.check(os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), b.call("Page.captureScreenshot", "{}").Data, 0o644))
	}
}
