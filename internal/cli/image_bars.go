package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"crib/images"
)

// layerBars draws a bar for each layer of a pull, if stderr is a terminal. It uses no colour.
type layerBars struct {
	screen *mpb.Progress
	bars   map[string]*mpb.Bar
}

func (l *layerBars) show(p images.Progress) {
	if l.screen == nil {
		if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
			return
		}
		l.screen, l.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40)), map[string]*mpb.Bar{}
	}
	if l.bars[p.Layer] == nil {
		name := fmt.Sprintf("%.12s", printable(strings.TrimPrefix(p.Layer, "sha256:")))
		bar, err := l.screen.Add(p.Total, mpb.BarStyle().Build(),
			mpb.PrependDecorators(decor.Name(name)), mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
		if err != nil {
			return // the terminal has gone, and the pull can do without it
		}
		l.bars[p.Layer] = bar
	}
	l.bars[p.Layer].SetCurrent(p.Done)
}

// finish leaves the bars on the screen as they stand.
func (l *layerBars) finish() {
	for _, bar := range l.bars {
		bar.Abort(false)
	}
	if l.screen != nil {
		l.screen.Wait()
	}
}
