//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	bugs = flag.String("bugs", "^(140309|138446|129078|60053)-", "a `PATTERN` for the files of the gallery to run")
	runs = flag.Int("runs", 1, "how often to run each of those")
)

// galleryVerdicts reads, for each file, the column of the gallery's table that is headed by the release.
func galleryVerdicts(t *testing.T, dir, release string) map[string]string {
	verdicts, column := map[string]string{}, -1
	for line := range strings.Lines(string(must(os.ReadFile(dir + "/README.md"))(t))) {
		cells := strings.Split(strings.TrimRight(line, " |\n"), " | ")
		if strings.HasPrefix(line, "| Report ") {
			column = slices.Index(cells, release)
		}
		if file := regexp.MustCompile(`\(([\w-]+\.yaml)\)`).FindStringSubmatch(line); file != nil && column >= 0 {
			verdicts[file[1]] = cells[column]
		}
	}
	if column < 0 {
		t.Skipf("the host lacks a kubelet that the gallery's table has a column for; it has %s", release)
	}
	return verdicts
}

func (s *sandbox) kubeletRelease() string {
	return strings.TrimPrefix(start(s.t, s.command("kubelet", "--version")).ok(), "Kubernetes v")
}

func TestGallery(t *testing.T) {
	s, dir := exclusiveSandbox(t), binDir+"/examples/bugs"
	release := s.kubeletRelease()
	verdicts := galleryVerdicts(t, dir, release)
	all := must(filepath.Glob(dir + "/*.yaml"))(t)
	equal(t, "rows of the table", len(verdicts), len(all))
	files := slices.DeleteFunc(all, func(path string) bool { return !regexp.MustCompile(*bugs).MatchString(filepath.Base(path)) })

	test := func(times int, want func(file string) string, flags ...string) {
		p := s.crib(slices.Concat([]string{"test", "-o", "json", "--parallel", "6", "--repeat", fmt.Sprint(times)}, flags, files)...)
		p.codeWithin(time.Duration(times*len(files)) * 3 * testTimeout)
		var results testResults
		check(t, json.Unmarshal([]byte(p.stdout.String()), &results))
		equal(t, "results", len(results.Scenarios), len(files))
		for _, r := range results.Scenarios {
			file := filepath.Base(r.File)
			if count := map[string]int{"pass": r.Passed, "fail": r.Failed}[want(file)]; count != times {
				t.Errorf("%s %q: want %q, and got that %d times in %d: %+v", file, flags, want(file), count, times, r.Runs)
			}
		}
	}
	test(*runs, func(file string) string { return verdicts[file] })
	test(1, func(string) string { return "pass" }, "--control")
	t.Logf("gallery: on kubelet %s, %d scenarios ran %d times each, and their controls once", release, len(files), *runs)
}
