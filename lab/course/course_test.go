package course

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	head  = "# T\n```yaml lesson\nversion: 1\n```\n"
	check = "```yaml check\n- expect: {run: x}\n```\n"
)

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"":           "starts with a ```yaml lesson block",
		check + head: "line 1: a lesson starts with",
		head:         "no task",
		head + head:  "line 6: a lesson has only one",
		strings.TrimPrefix(head, "# T\n") + check:                                                        "no title",
		"```yaml lesson\nversion: 2\nnew: 1\n```\n":                                                      "line 2: version 2 is for a newer crib",
		"```yaml lesson\nversion: 1\nneds: [x]\n```\n":                                                   `line 3: there is no key "neds"; did you mean needs?`,
		"```yaml lesson\nversion: 1\nkubernetes: no\nkubelet: {a: 1}\n```\n":                             "line 4: with \"kubernetes: false\", kubelet has no effect",
		"```lesson\nversion: 1\nkubernetes: no\n```\n```check\n- expect: {object: pods, that: .}\n```\n": "line 6: with \"kubernetes: false\" there are no objects",
		head + "```yaml chek\n```\n":                                                                     "line 5: there is no kind of block \"chek\"; did you mean check?",
		head + "```sh solution\nx\n" + check:                                                             "line 5: this block has no closing ```",
		head + check + "> Hint: x\n":                                                                     "line 8: a hint or a solution needs",
		head + "```yaml check\n```\n":                                                                    "line 5: the block is empty",
		head + "```yaml check\n[]\n```\n":                                                                "line 5: the block has no step",
		head + "```yaml check\nexpect: {run: x}\n```\n":                                                  "line 6: expected a list of steps",
		head + "```yaml check\n- run: x\n```\n":                                                          "line 6: a check has only expect steps",
		head + "```yaml check\n- expect: {run: x, within: 1m}\n```\n":                                    "line 6: a check waits for as long",
		head + "```yaml stage\n- {run: x, trigger: true}\n```\n":                                         "line 6: a lesson has no control",
		head + "```text trace map(\n```\n":                                                               "line 5: ",
		head + "```text file ../x\n```\n":                                                                "line 5: a file needs a name without a folder",
		head + "caf\xe9\n":                                                                               "line 5: this is not UTF-8",
		head + strings.Repeat(check, 1000):                                                               "up to 500 blocks",
	} {
		if _, err := Parse("x.md", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", source, err, want)
		}
	}
}

func TestSpellingsMeanTheSame(t *testing.T) {
	const clean = head + "Do it.\n\n> Hint: a\n> b\n\n```sh solution\nx\n```\n" + check
	for _, source := range []string{
		clean,
		strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "```", "~~~~"),
		strings.ReplaceAll(clean, "```\n", "```  \n"),
		strings.ReplaceAll(clean, "yaml check", " YAML  Check"),
		strings.ReplaceAll(clean, "> Hint: a\n> b", ">**hint:** a\nb"),
		strings.ReplaceAll(clean, "```sh solution\nx\n```", "  ```solution\n  x\n  ```"),
	} {
		lesson, err := Parse("x.md", source)
		if err != nil {
			t.Errorf("%q: %v", source, err)
			continue
		}
		task := lesson.Tasks()[0]
		got := []string{lesson.Title, strings.Join(task.Hints, "|"), task.Solution, task.Checks[0].Condition.Command}
		if !reflect.DeepEqual(got, []string{"T", "a\nb", "x\n", "x"}) || task.Checks[0].Line != 14 {
			t.Errorf("%q: got %q, with the check at line %d", source, got, task.Checks[0].Line)
		}
	}
}

func TestEveryTaskHasHelp(t *testing.T) {
	lessons, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	for _, lesson := range lessons {
		for i, task := range lesson.Tasks() {
			if len(task.Hints) == 0 || task.Solution == "" {
				t.Errorf("%s: task %d lacks a hint or a solution", lesson.ID, i+1)
			}
		}
	}
}

func TestManualsExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/course.md")
	if err != nil {
		t.Fatal(err)
	}
	example := strings.Split(string(page), "````")[1]
	if _, err := Parse("example", example); err != nil {
		t.Error(err)
	}
}

func TestProgress(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	path := filepath.Join(state, "crib", progressFile)
	lesson := &Lesson{ID: "x", Parts: []Part{Task{}, Task{}, Task{}}}
	for _, done := range []int{2, 1} {
		if err := SaveProgress(lesson, done); err != nil {
			t.Fatal(err)
		}
	}
	if progress, err := LoadProgress(); err != nil || progress["x"].String() != "2 of 3" {
		t.Errorf("a second try has left %v, %v", progress, err)
	}

	save := func(over string) error {
		if err := os.WriteFile(path, []byte(over), 0o600); err != nil {
			t.Fatal(err)
		}
		return SaveProgress(lesson, 1)
	}
	garbled := []string{"", "{}", `{"version":1,"record":null}`, `{"version":1,"record":{"x":3}}`}
	for _, text := range garbled {
		if err := save(text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	if kept, _ := filepath.Glob(state + "/crib/set-aside/*/" + progressFile); len(kept) != len(garbled) {
		t.Errorf("of %d garbled files, these are kept: %q", len(garbled), kept)
	}
	const newer = `{"version":2}`
	err := save(newer)
	if after, _ := os.ReadFile(path); err == nil || string(after) != newer {
		t.Errorf("a newer file gives %v, and is now %q", err, after)
	}
}
