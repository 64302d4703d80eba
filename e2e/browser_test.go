//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// tab is a page in a Chromium of its own, the size of a projector's picture.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func browse(t testing.TB, url string) tab {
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
// that away between the aim and the click, so it aims again after a miss. They may also move it
// between the press and the release, which is a miss for an element that waits for a whole click.
func (b tab) click(selector, text string) {
	b.t.Helper()
	b.await(selector, text)
	eventually(b.t, fmt.Sprintf("a click on %q in %s", text, selector), func() bool {
		box := evaluate[struct{ X, Y, Width, Height float64 }](b, `{
			const wanted = node => node?.textContent.includes(%[2]q);
			const node = [...document.querySelectorAll(%[1]q)].find(wanted);
			node?.scrollIntoView({block: "center"});
			window.hit = false;
			addEventListener(node?.onclick ? "click" : "pointerdown", ({target}) => hit = Boolean(wanted(target.closest(%[1]q))), {capture: true, once: true});
			node?.getBoundingClientRect().toJSON() ?? {};
		}`, selector, text)
		b.do(chromedp.MouseClickXY(box.X+box.Width/2, box.Y+box.Height/2))
		return evaluate[bool](b, "hit")
	})
}

func (b tab) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

// fits checks that the page needs no scrolling sideways, in a narrow window and in a wide one.
// If SCREENSHOTS names a folder, it leaves a picture of each there.
func (b tab) fits(name string) {
	b.t.Helper()
	for _, size := range [][2]int64{{960, 900}, {1920, 1080}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		wider := evaluate[[]string](b, `[...document.querySelectorAll("body > *, header > *, #parties b")]
			.filter(node => node.getBoundingClientRect().right > innerWidth).map(node => node.id || node.tagName)`)
		equal(b.t, fmt.Sprint("what is cut off at ", size[0], " px"), fmt.Sprint(wider), "[]")
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))(b.t)
			check(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, "-", size[0], ".png")), picture, 0o644))
		}
	}
}
