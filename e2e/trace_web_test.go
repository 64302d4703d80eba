//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/trace"
)

// tab is a page in a Chromium of its own, the size of a projector's picture.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func browse(t *testing.T, url string) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the host lacks chromium")
	}
	home := scratchDir(t)
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Env("HOME=" + home), chromedp.UserDataDir(home), chromedp.StartTimeout(testTimeout),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if *asRoot {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, kill := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(kill)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() { check(t, chromedp.Cancel(ctx)) }) // it waits, so that nothing still writes to the profile
	check(t, chromedp.Do(ctx))                           // the browser lives as long as the context of its first use
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testTimeout)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b tab, format string, args ...any) T {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...))))(b.t)
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(%q)].map(node => node.textContent).join("\n")`, selector)
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

func (b tab) await(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(testTimeout); !strings.Contains(b.text(selector), text); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("waited for %q in %s, and got:\n%s", text, selector, b.text(selector))
		}
	}
}

func (b tab) noRowHas(text string) {
	b.t.Helper()
	if got := b.text(".row"); strings.Contains(got, text) {
		b.t.Errorf("%q is in a row:\n%s", text, got)
	}
}

// click uses the mouse on the first element that has the text. New events may scroll
// that away between the aim and the click, so it aims again after a miss.
func (b tab) click(selector, text string) {
	b.t.Helper()
	b.await(selector, text)
	eventually(b.t, fmt.Sprintf("a click on %q in %s", text, selector), func() bool {
		box := evaluate[struct{ X, Y, Width, Height float64 }](b, `{
			const wanted = node => node?.textContent.includes(%[2]q);
			const node = [...document.querySelectorAll(%[1]q)].find(wanted);
			node?.scrollIntoView({block: "center"});
			window.hit = false;
			addEventListener("pointerdown", ({target}) => hit = Boolean(wanted(target.closest(%[1]q))), {capture: true, once: true});
			node?.getBoundingClientRect().toJSON() ?? {};
		}`, selector, text)
		b.do(chromedp.MouseClickXY(box.X+box.Width/2, box.Y+box.Height/2))
		return evaluate[bool](b, "hit")
	})
}

func (b tab) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func pageURL(t *testing.T, p *process) string {
	p.stdout.await(t, "\n")
	url, _, _ := strings.Cut(p.stdout.String(), "\n")
	return url
}

func TestTraceWebLive(t *testing.T) {
	s := up(t)
	url := pageURL(t, s.crib("trace", "--web", "--payloads"))
	bare, _, _ := strings.Cut(url, "?")
	refused, err := http.Get(bare)
	check(t, err)
	refused.Body.Close()
	equal(t, "the status without the token", refused.StatusCode, http.StatusForbidden)

	b := browse(t, url)
	b.await("#state", "Live")
	first, second := podConfig(), podConfig()
	id := s.startIn(s.runPod(first), containerConfig(idle))
	b.await(".row", "StartContainer")
	b.click("[data-kind=call]", "RunPodSandbox")
	contains(t, b.text("#detail"), "comes first in a pod's life", `"namespace": "e2e"`, trace.UsersShell)

	b.press(" ")
	b.await("#count", " 0 waiting")
	s.runPod(second)
	b.await("#pods", second.GetMetadata().GetName())
	b.click("#pods button", second.GetMetadata().GetName())
	equal(t, "the new pod's rows while paused", b.count(".row"), 0)
	b.click("#pause", "Resume")
	b.await(".row", "RunPodSandbox")
	b.noRowHas("StartContainer")
	b.press(kb.Escape)

	equal(t, "exit code", streamer{s, "websocket"}.exec(id, "echo hello", streams{Stdout: io.Discard}).code(), 0)
	b.click("#sessions button", "Exec")
	b.click("#latest", "")
	b.await(".row", "session ended")
	contains(t, b.text(".row"), "upgrade to websocket", "HTTP 101 v5.channel.k8s.io", "status")
	b.noRowHas("RunPodSandbox")
	b.click(".row", "stdout 6 bytes")
	contains(t, b.text(".dump"), "000  01 ", "68 65 6c 6c 6f 0a", "hello.")

	b.click("#everything", "")
	b.click("#latest", "")
	if errorOf(s.StartContainer(s.ctx, &cri.StartContainerRequest{ContainerId: "absent"})) == nil {
		t.Error("an absent container started")
	}
	b.await(".row.failed", "NotFound")
	s.crib("down").ok()
	b.await("#notice", "The sandbox has gone")
}

// savedTrace writes a file as "crib trace -o json" does, and returns a sandbox that is not up, to run commands in.
func savedTrace(t *testing.T, events []trace.Event) (s *sandbox, path string) {
	s = newSandbox(t)
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, e := range events {
		e.Version, e.Time = trace.Version, time.Now()
		check(t, encoder.Encode(e))
	}
	return s, s.write("trace.jsonl", lines.String())
}

func TestTraceWebSaved(t *testing.T) {
	const hostile = `</script><!--<script><img src=x onerror=document.title=1>`
	scope := trace.Scope{Call: 1, Method: "Exec", Caller: hostile, PodName: hostile, ContainerName: hostile}
	events := []trace.Event{
		{Kind: trace.Call, From: trace.Client, To: trace.Server, Scope: scope, Message: json.RawMessage(`{"cmd":"` + hostile + `"}`)},
		{Kind: trace.Fault, Scope: scope, Text: "\x1b[2J\u202e" + hostile},
		{Kind: "constructor", From: hostile, Text: "of a later release"},
		{Kind: trace.Missed, Missed: 7},
	}
	for range 50 {
		events = append(events,
			trace.Event{Kind: trace.Call, From: trace.Client, To: trace.Server, Scope: trace.Scope{Method: "ListContainers"}, Polling: true},
			trace.Event{Kind: trace.Frame, From: trace.Streams, To: trace.Client, Scope: scope, Payload: []byte(hostile), Frame: &trace.FrameInfo{
				Type: "data", Transport: "spdy", Stream: "stdout", StreamID: 3, Size: 2048, Header: []byte{0, 0, 0, 3, 0, 0, 8, 0},
			}})
	}
	s, path := savedTrace(t, events)
	s.crib("trace", "view", path, "--html", "trace.html").ok()

	b := browse(t, "about:blank")
	for _, url := range []string{pageURL(t, s.crib("trace", "view", path)), "file://" + filepath.Join(s.dir, "trace.html")} {
		b.do(chromedp.Navigate(url))
		b.await("#state", "Saved trace")
		equal(t, "rows", b.count(".row"), 6)
		contains(t, b.text(".row"), "polling × 50 ListContainers", "100.0 KiB in 50 frames", "7 events missed", "of a later release")
		contains(t, b.text("#notice"), "7 events missed")
		contains(t, b.text("[data-kind=fault]"), `\u001b[2J\u202e`+hostile)
		contains(t, b.text("#pods"), hostile)

		b.press(kb.ArrowDown)
		contains(t, b.text(".message"), hostile)
		b.press(kb.ArrowDown)
		contains(t, b.text("#detail"), "on purpose", hostile)
		b.press(kb.End)
		contains(t, b.text("#detail"), "00 00 00 03 00 00 08 00", "DATA on stream 3, flags 0, length 2048", "</script")
		equal(t, "elements made from traced text", b.count("img"), 0)
		equal(t, "title", must(chromedp.Run(b.ctx, chromedp.Title()))(t), "crib trace")
		equal(t, "what the policy does to markup", evaluate[string](b, `try { document.body.innerHTML = "<p>" } catch (e) { e.name }`), "TypeError")

		b.click("label", "Fold polling")
		b.click("label", "Sum data")
		b.noRowHas("polling")
		b.noRowHas("frames")
		contains(t, b.text(".row"), "ListContainers", "stdout 2.0 KiB")
	}
}

func TestTraceWebStaysSmall(t *testing.T) {
	const steps, polls = 20_000, 90_000 // together, more than the page keeps
	var events []trace.Event
	for i := range steps {
		events = append(events, trace.Event{Kind: trace.Step, From: trace.Server, To: trace.Container, Text: fmt.Sprintf("step %d.", i)})
	}
	const inSession = 10
	for i := range inSession {
		events[i].Scope = trace.Scope{Call: 1, Method: "Exec"}
	}
	for range polls {
		events = append(events, trace.Event{Kind: trace.Call, Scope: trace.Scope{Method: "Status"}, Polling: true})
	}
	s, path := savedTrace(t, events)
	viewer := s.crib("trace", "view", path)
	b := browse(t, pageURL(t, viewer))
	b.await("#state", "Saved trace")
	contains(t, b.text("#count"), "110,000 events")
	contains(t, b.text("#notice"), "10,500 old events dropped")
	shows := func(text string) {
		b.await(".row", text)
		if nodes := b.count("*"); nodes > 300 {
			t.Errorf("the page has %d elements at %q", nodes, text)
		}
	}
	shows("step 0.")
	evaluate[float64](b, `diagram.scrollTop = diagram.scrollHeight / 2`)
	shows("step 10005.")
	b.press(kb.End)
	shows("step 19999.")

	// The rows are right at once, and not a frame later, when a filter shortens the diagram under a reader at its end.
	equal(t, "rows after the filter", evaluate[int](b, `sessions.querySelector("button").click(); rows.childElementCount`), inSession)

	check(t, viewer.Process.Signal(os.Interrupt))
	viewer.ok()
}
