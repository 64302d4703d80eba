package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"crib/lab/folder"
	"crib/lab/programs"
	"crib/lab/scenario"
	"crib/sandbox/layout"
)

// maxLog is how much of the end of the kubelet's log is read.
const maxLog = 4 << 20

func (r *run) gatherEvidence(ctx context.Context) (e scenario.Evidence) {
	if r.timeline == nil {
		return e // the sandbox never started
	}
	e.Trace, e.KubeletLog = r.timeline.all(), kubeletLog(r.layout)
	for _, l := range r.layout.AllAdded() {
		e.KubeletLog += fmt.Sprintf("\n--- the kubelet of node %s ---\n%s", l.Node, kubeletLog(l))
	}
	// Commands may have made objects that the file does not show.
	for _, kind := range []string{"secrets", "pods"} {
		for _, object := range list[json.RawMessage](ctx, r.objects, kind) {
			e.Secrets = append(e.Secrets, scenario.SecretsIn(object)...)
		}
	}
	return e
}

// kubeletLog returns the end of the log, or nothing if no kubelet has started.
func kubeletLog(l layout.Layout) string {
	file, err := os.Open(folder.Of(l).Log(programs.Kubelet))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-maxLog, io.SeekEnd) // this fails for a shorter file, which is then read whole
	log, _ := io.ReadAll(io.LimitReader(file, maxLog))
	return string(log)
}
