package main

import (
	"os"
	"os/exec"

	"github.com/chromedp/chromedp"
)

// openPage returns the milliseconds until Chromium has drawn the page of a saved trace.
func (t *turn) openPage(path string) float64 {
	home := t.tempDir(t.home)
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(must(exec.LookPath("chromium"))), chromedp.Env("HOME=" + home), chromedp.UserDataDir(home),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.Flag("no-sandbox", os.Getuid() == 0),
	}
	for _, flag := range []string{"background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+flag, true))
	}
	ctx, kill := chromedp.NewExecAllocator(t.ctx, options...)
	defer kill()
	ctx, _ = chromedp.NewContext(ctx)
	check(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 720)))
	took := timed(func() {
		check(chromedp.Do(ctx, chromedp.Navigate("file://"+path)))
		const isDrawn = `document.body.dataset.state === "Saved trace" && document.querySelector(".row") !== null`
		expect(must(chromedp.Run(ctx, chromedp.Evaluate[bool](isDrawn))), "%s has loaded, but shows no trace", path)
	})
	check(chromedp.Cancel(ctx)) // it waits, so that nothing still writes to the profile
	return took
}
