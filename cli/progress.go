package cli

import (
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// canRedraw reports whether stderr is a terminal on which a line can be written over.
func canRedraw() bool { return isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" }

// progressBars draws a bar for each layer of a pull, or each file of a download, if stderr is a terminal.
// It uses no colour.
type progressBars struct {
	screen *mpb.Progress
	bars   map[string]*mpb.Bar
}

func (b *progressBars) show(name string, done, total int64) {
	if b.screen == nil {
		if !canRedraw() {
			return
		}
		b.screen, b.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40)), map[string]*mpb.Bar{}
	}
	if b.bars[name] == nil {
		bar, err := b.screen.Add(total, mpb.BarStyle().Build(),
			mpb.PrependDecorators(decor.Name(printable(name), decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
		if err != nil {
			return // the terminal is gone; the transfer goes on without a bar
		}
		b.bars[name] = bar
	}
	b.bars[name].SetCurrent(done)
}

// finish stops drawing, and leaves the bars on the screen.
func (b *progressBars) finish() {
	for _, bar := range b.bars {
		bar.Abort(false)
	}
	if b.screen != nil {
		b.screen.Wait()
	}
}
