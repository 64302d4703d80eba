//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// TestLessons runs the commands of each lesson, and looks for each line of the output that it shows.
// A block that says "unchecked" varies by nature. One that names a release is for that one only.
func TestLessons(t *testing.T) {
	varying := regexp.MustCompile(`[\d.]+ m?s\b|\b[0-9a-f]{13}\b|run-\w+|\d+|\s+`)
	parting := regexp.MustCompile(`-> (reset|goodbye|session|close data)`) // these race with the client's exit
	release := start(t, exec.Command("kubelet", "--version")).ok()
	lessons := must(filepath.Glob(binDir + "/lessons/*.md"))(t)
	equal(t, "lessons", len(lessons), 4)
	for _, lesson := range lessons {
		t.Run(filepath.Base(lesson), func(t *testing.T) {
			var script, shown string
			for _, block := range regexp.MustCompile("(?s)```(sh|text) ?([^\n]*)\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(lesson))(t)), -1) {
				if block[1] == "sh" {
					script += block[3]
				} else if strings.Contains(release, block[2]) {
					shown += block[3]
				}
			}
			cmd := sandboxIn(t, scratchDir(t), "lesson").command("bash", "-ec", script)
			cmd.Dir, cmd.WaitDelay = binDir, time.Second
			p := start(t, cmd)
			p.codeWithin(5 * time.Minute)
			got := varying.ReplaceAllString(p.ok(), "")
			for line := range strings.Lines(shown) {
				if !parting.MatchString(line) && !strings.Contains(got, varying.ReplaceAllString(line, "")) {
					t.Errorf("the lesson shows %q, but the output is:\n%s", line, &p.stdout)
				}
			}
		})
	}
}
