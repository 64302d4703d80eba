//go:build e2e

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	bugs      = flag.String("bugs", "^(140309|138446|129078|60053)-", "a `PATTERN` for the files of the gallery to run")
	seed      = flag.String("seed", "", "any text, which picks some more files to run")
	runs      = flag.Int("runs", 1, "how often to run each of those")
	fast      = flag.Bool("fast", false, "run them in fast time, and their controls as often")
	onRuntime = flag.String("containerd", "", "run them on containerd, with runc or crun")
	busyLoops = flag.Int("busy-loops", 0, "how many processes keep a core busy meanwhile")
)

const seededFiles = 6

// galleryFiles returns the files that -bugs names, and those that -seed picks from the rest.
func galleryFiles(t *testing.T, dir string) (files []string) {
	var rest []string
	for _, path := range must(filepath.Glob(dir + "/*.yaml"))(t) {
		if must(regexp.MatchString(*bugs, filepath.Base(path)))(t) {
			files = append(files, path)
		} else {
			rest = append(rest, path)
		}
	}
	if *seed == "" || len(rest) == 0 {
		return files
	}
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(*seed))))
	random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	picked := rest[:min(seededFiles, len(rest))]
	for _, path := range picked {
		t.Logf("gallery: the seed %s picks %s", *seed, filepath.Base(path))
	}
	return slices.Concat(picked, files) // the short ones last, to fill the gaps
}

// A galleryRow is what the gallery's table says of one file.
type galleryRow struct {
	file, report, title, upstream string
	verdicts                      []string // in the order of the table's releases
	onContainerd                  string   // with the oldest of those that fails
}

// galleryTable reads the gallery's table, and the releases that head its last columns, oldest first.
func galleryTable(t *testing.T, dir string) (rows []galleryRow, releases []string) {
	const firstRelease = 4
	titleAndFile := regexp.MustCompile(`^\[(.+)\]\(([\w-]+\.yaml)\)$`)
	for line := range strings.Lines(string(must(os.ReadFile(dir + "/README.md"))(t))) {
		cells := strings.Split(strings.Trim(line, " |\n"), " | ")
		if len(cells) <= firstRelease {
			continue
		}
		if cells[0] == "Report" {
			releases = cells[firstRelease : len(cells)-1]
			continue
		}
		link := titleAndFile.FindStringSubmatch(cells[1])
		if link == nil || len(cells) != firstRelease+len(releases)+1 {
			t.Fatalf("this row of the gallery's table lacks its file, or does not fit the columns: %s", line)
		}
		rows = append(rows, galleryRow{file: link[2], report: cells[0], title: link[1], upstream: cells[3], verdicts: cells[firstRelease : len(cells)-1], onContainerd: cells[len(cells)-1]})
	}
	return rows, releases
}

// galleryVerdicts gives the table's verdict on each file for the release.
func galleryVerdicts(t *testing.T, dir, release string) map[string]string {
	rows, releases := galleryTable(t, dir)
	column := slices.Index(releases, release)
	if column < 0 {
		t.Skipf("the host lacks a kubelet that the gallery's table has a column for; it has %s", release)
	}
	verdicts := map[string]string{}
	for _, row := range rows {
		verdicts[row.file] = row.verdicts[column]
	}
	return verdicts
}

func TestGalleryTableAgreesWithItsFiles(t *testing.T) {
	dir := binDir + "/examples/bugs"
	rows, _ := galleryTable(t, dir)
	var listed []string
	for _, row := range rows {
		listed = append(listed, dir+"/"+row.file)
		text := string(must(os.ReadFile(dir + "/" + row.file))(t))
		has := func(lineStart string) bool { return strings.Contains(text, "\n"+lineStart) }
		number, _, _ := strings.Cut(row.file, "-")
		fixed, unreported := row.upstream == "fixed", row.upstream == "unreported"

		if !slices.Contains([]string{"fixed", "accepted", "disputed", "undecided", "unreported"}, row.upstream) {
			t.Errorf("%s: the column Upstream has no value %q", row.file, row.upstream)
		}
		equal(t, row.file+": has the table's title", has("title: "+row.title+"\n"), true)
		equal(t, row.file+": fails on some release", slices.Contains(row.verdicts, "fail"), true)
		equal(t, row.file+": fails on containerd too", row.onContainerd, "fail")
		equal(t, row.file+": passes on the newest release", row.verdicts[len(row.verdicts)-1] == "pass", fixed)
		equal(t, row.file+": names a fix", has("# Fixed "), fixed)
		equal(t, row.file+": says who disputes it", has("# Disputed: "), row.upstream == "disputed")
		equal(t, row.file+": is named as new", number == "new", unreported)
		equal(t, row.file+": quotes what it breaks, and what is against it", has("# Breaks: ") && has("# Against: "), unreported)

		report := "*new*"
		if link := regexp.MustCompile(`\nlink: (.+/` + number + `)\n`).FindStringSubmatch(text); link != nil {
			report = fmt.Sprintf("[%s](%s)", number, link[1])
		}
		equal(t, row.file+": its report", row.report, report)
		equal(t, row.file+": has no report", report == "*new*", unreported)
	}
	slices.Sort(listed)
	if files := must(filepath.Glob(dir + "/*.yaml"))(t); len(files) == 0 || !slices.Equal(listed, files) {
		t.Errorf("the table lists %q, and the gallery has %q", listed, files)
	}
}

func (s *sandbox) kubeletRelease() string {
	return strings.TrimPrefix(start(s.t, s.command("kubelet", "--version")).ok(), "Kubernetes v")
}

// checkVerdicts runs each file that many times. Runs without a verdict are for the caller to judge: it returns their reasons.
// A file that needs a cgroup on a host with none, or whose wanted verdict is "none", must have no verdict, and say why.
func (s *sandbox) checkVerdicts(files []string, times int, want func(file string) string, flags ...string) (undecided []string) {
	t := s.t
	t.Helper()
	p := s.crib(slices.Concat([]string{"test", "-o", "json", "--repeat", fmt.Sprint(times)}, flags, files)...)
	p.codeWithin(time.Duration(times*len(files)) * 3 * testTimeout)
	var results testResults
	if err := json.Unmarshal([]byte(p.stdout.String()), &results); err != nil {
		t.Fatalf("%v:\n%s%s", err, &p.stdout, &p.stderr)
	}
	equal(t, "results", len(results.Scenarios), len(files))
	for _, r := range results.Scenarios {
		file := filepath.Base(r.File)
		what := fmt.Sprintf("%s %q: %+v", file, flags, r.Runs)
		var lacks string
		if want(file) == "none" {
			lacks = "feature gate"
		} else if needsCgroup(t, r.File) && !s.hasCgroup() {
			lacks = "cgroup"
		}
		if lacks != "" {
			equal(t, what+": runs without a verdict", r.NoVerdict, times)
			contains(t, r.Runs[0].Problem.Reason, lacks)
			continue
		}
		if count := map[string]int{"pass": r.Passed, "fail": r.Failed}[want(file)]; count+r.NoVerdict != times {
			t.Errorf("want %q, and got that %d times in %d: %s", want(file), count, times, what)
		} else if r.NoVerdict > 0 {
			undecided = append(undecided, what)
		}
	}
	return undecided
}

func passes(string) string { return "pass" }

// controlVerdict gives the verdict of a file's control, from that of the file.
func controlVerdict(verdict string) string { return strings.Replace(verdict, "fail", "pass", 1) }

func needsCgroup(t testing.TB, file string) bool {
	return strings.Contains(string(must(os.ReadFile(file))(t)), "\nneeds: [cgroup]\n")
}

// hasCgroup reports whether a sandbox gets one on this host.
func (s *sandbox) hasCgroup() bool {
	s.up()
	defer func() { s.crib("down").ok() }()
	return s.status().Limits.Enforced
}

func TestGallery(t *testing.T) {
	s, dir := exclusiveSandbox(t), binDir+"/examples/bugs"
	release := s.kubeletRelease()
	verdicts := galleryVerdicts(t, dir, release)
	files := galleryFiles(t, dir)

	// A loaded host may give no verdict. That file then runs alone, and must have one. A wrong verdict gets no second try.
	test := func(times int, want func(string) string, flags ...string) {
		for _, run := range s.checkVerdicts(files, times, want, append(flags, "--parallel", "6")...) {
			t.Log("gallery: running alone after no verdict:", run)
			file, _, _ := strings.Cut(run, " ")
			for _, run := range s.checkVerdicts([]string{filepath.Join(dir, file)}, times, want, flags...) {
				t.Error("no verdict:", run)
			}
		}
	}
	for range *busyLoops {
		start(t, s.command("sh", "-c", "while :; do :; done"))
	}
	controls, flags := 1, []string(nil)
	if *fast {
		controls, flags = *runs, []string{"--time", "fast"}
	}
	if *onRuntime != "" {
		flags = append(flags, "--runtime", containerd(*onRuntime))
	}
	test(*runs, func(file string) string { return verdicts[file] }, flags...)
	test(controls, func(file string) string { return controlVerdict(verdicts[file]) }, append(flags, "--control")...)
	t.Logf("gallery: on kubelet %s, %d scenarios ran %d times each, and their controls %d", release, len(files), *runs, controls)
}
