//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"crib/lab/course"
	"crib/lab/machine"
)

// idleTime is how long a student does nothing at each task. It is more than two rounds of the PLEG.
const idleTime = 2500 * time.Millisecond

// student has the two terminals of a lesson.
type student struct {
	*sandbox
	lesson *process
	keys   io.Writer
}

// newStudent has folders of its own, also for its progress.
func newStudent(t *testing.T) *student {
	s := newSandbox(t)
	s.env = append(s.env, "XDG_STATE_HOME="+s.dir+"/state")
	return &student{sandbox: s}
}

func (s *student) begin(lesson string) {
	cmd := s.command("crib", "learn", lesson)
	s.keys = must(cmd.StdinPipe())(s.t)
	p := start(s.t, cmd)
	s.lesson = p
	s.t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGINT) // it may have ended
		p.code()
	})
}

// await waits for text in the lesson's terminal. A cluster's start comes on top of the usual limit.
func (s *student) await(text string) {
	s.t.Helper()
	limit := time.After(2 * testTimeout)
	for !strings.Contains(s.lesson.stdout.String(), text) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-limit:
		case <-s.lesson.done:
		}
		if !strings.Contains(s.lesson.stdout.String(), text) {
			s.t.Fatalf("waited for %q, and got:\n%s%s", text, &s.lesson.stdout, &s.lesson.stderr)
		}
	}
}

func (s *student) ask(answer string) {
	s.t.Helper()
	must(io.WriteString(s.keys, "\n"))(s.t)
	s.await(answer)
}

// do runs a script in the other terminal, which it joins as the lesson has said.
func (s *student) do(script string) {
	s.t.Helper()
	join := regexp.MustCompile(`source '.*'`).FindString(s.lesson.stdout.String())
	cmd := s.command("bash", "-ec", join+"\n"+script)
	cmd.WaitDelay = time.Second // its background jobs end with the sandbox
	start(s.t, cmd).ok()
}

// left returns the folders and the processes of the lessons' sandboxes.
func (s *student) left() string {
	names := must(os.ReadDir(s.dir + "/data/crib"))(s.t)
	return fmt.Sprint(names, must(os.ReadDir(s.dir+"/run/crib"))(s.t), s.leftByScenarios())
}

const nothingLeft = "[] [] []"

// TestLessons plays a student through each lesson, who first does nothing at each task, and then pastes its solution.
func TestLessons(t *testing.T) {
	lessons := must(course.BuiltIn())(t)
	equal(t, "lessons", len(lessons), 11)
	for i, lesson := range lessons {
		t.Run(lesson.ID, func(t *testing.T) {
			if err := machine.CheckUsage(); err != nil && strings.Contains(lesson.Scenario.Source, "node pressure") {
				t.Skip("the host lacks a way to pretend pressure: ", err)
			}
			s := newStudent(t)
			s.begin(fmt.Sprint(i + 1))
			passed := 0
			for n, task := range lesson.Tasks() {
				s.await(fmt.Sprintf("Your turn: task %d of", n+1))
				time.Sleep(idleTime)
				if shown := s.lesson.stdout.String(); strings.Count(shown, "✓") != passed {
					t.Fatalf("a check of task %d has passed by itself:\n%s", n+1, shown)
				}
				s.do(task.Solution)
				passed += len(task.Checks)
			}
			s.await("The lesson is done")
			compareExcerpts(t, lesson, s.lesson.ok())
			contains(t, s.crib("learn").ok(), "done    "+lesson.Title)
		})
	}
}

// compareExcerpts looks for each line of the lesson's samples in the excerpt that the student got in its place.
func compareExcerpts(t *testing.T, lesson *course.Lesson, shown string) {
	varying := regexp.MustCompile(`[\d.]+ m?s\b|\b[0-9a-f]{13}\b|run-\S+|\d+|[ \t]+`)
	excerpts := strings.Split(shown, "From your trace:\n\n")[1:]
	for _, part := range lesson.Parts {
		excerpt, ok := part.(course.Excerpt)
		if !ok {
			continue
		}
		got, _, _ := strings.Cut(excerpts[0], "\n\n")
		excerpts = excerpts[1:]
		for line := range strings.SplitSeq(strings.TrimSpace(excerpt.Sample), "\n") {
			if line == "" || !strings.Contains(varying.ReplaceAllString(got, ""), varying.ReplaceAllString(line, "")) {
				t.Errorf("%s:%d shows %q, but the student got:\n%s", lesson.Scenario.Path, excerpt.Line, line, got)
				break
			}
		}
	}
}

var homework = strings.ReplaceAll(`# Homework
~~~yaml lesson
version: 1
kubernetes: false
~~~
~~~yaml stage
- run: setsid sleep 1d &
~~~
Make a file.ESC[2J

> Hint: Name it one.

~~~sh solution
touch one
~~~
~~~yaml check
- expect: {run: test -e one}
~~~
~~~yaml check
- expect: {run: test -e two}
~~~
`, "ESC", "\x1b")

func TestLearnHintsProgressAndInterruption(t *testing.T) {
	s := newStudent(t)
	progress := s.write("state/crib/progress.json", `{"version": 1, "rec`)
	s.begin(s.write("homework.md", homework))
	s.await("task 1 of 2")
	if shown := s.lesson.stdout.String(); strings.Contains(shown, "Name it") || strings.Contains(shown, "touch") || strings.Contains(shown, "\x1b") {
		t.Errorf("a hint, the solution or a control code is shown: %q", shown)
	}
	s.ask("Hint: Name it one.")
	s.ask("touch one")
	s.do("touch one")
	s.await("task 2 of 2")
	s.ask("no more hints")
	contains(t, s.left(), "lesson-", "sleep")

	check(t, s.lesson.Process.Signal(syscall.SIGINT))
	s.lesson.fails(130, "set aside", progress)
	equal(t, "left after Ctrl-C", s.left(), nothingLeft)
	contains(t, s.crib("learn").ok(), "1 of 2  Homework ("+s.dir+"/homework.md)", "Next: crib learn 1")

	s.begin("homework.md")
	s.await("task 1 of 2")
	s.do("crib down")
	s.lesson.fails(1, "homework.md: line 17: the sandbox has stopped")
	equal(t, "left after a failure", s.left(), nothingLeft)
}

func TestLearnNamesWhatIsMissing(t *testing.T) {
	s := newStudent(t)
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	s.env = append(s.env, "PATH="+s.dir, "CRIB_KUBERNETES_MIRROR="+mirror.URL, "CRIB_ETCD_MIRROR="+mirror.URL, "CRIB_CRI_TOOLS_MIRROR="+mirror.URL)
	s.crib("learn", "1").fails(1, "needs crictl")
	s.crib("learn", "2").fails(1, "kubelet", "--bin-dir")
	s.crib("learn", "3").fails(1, "install tar, sha256sum")
	s.crib("learn", "12").fails(2, "from 1 to 11")
	s.write("bad.md", strings.Replace(homework, "run: test -e two", "rum: test -e two", 1))
	s.crib("learn", "bad.md").fails(1, "bad.md: line 20", "did you mean run?")
}
