package cli

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"crib/lab/course"
)

// listLessons shows crib's own lessons, and then the teachers' files that the student has worked on.
func listLessons(cmd *cobra.Command, builtIn []*course.Lesson) error {
	progress, err := course.LoadProgress()
	if err != nil {
		warn(cmd, "cannot show your progress: "+err.Error())
	}
	var text strings.Builder
	next := 0
	for i, lesson := range builtIn {
		score := course.Score{Done: progress[lesson.ID].Done, Tasks: len(lesson.Tasks())}
		fmt.Fprintf(&text, "%2d  %-6s  %s\n", i+1, score, lesson.Title)
		if next == 0 && score.Done < score.Tasks {
			next = i + 1
		}
	}
	for _, id := range slices.Sorted(maps.Keys(progress)) {
		if filepath.IsAbs(id) {
			fmt.Fprintf(&text, "    %-6s  %s (%s)\n", progress[id], progress[id].Title, id)
		}
	}
	if next > 0 {
		fmt.Fprintf(&text, "\nNext: crib learn %d\n", next)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), printable(text.String()))
	return err
}

// printOutline shows a teacher what crib has made of a file.
func printOutline(out io.Writer, lesson *course.Lesson) {
	var text strings.Builder
	fmt.Fprintln(&text, lesson.Title)
	for i, task := range lesson.Tasks() {
		solution := ifElse(task.Solution == "", "no", "yes")
		fmt.Fprintf(&text, "task %d (hints: %d, solution: %s)\n", i+1, len(task.Hints), solution)
		for _, check := range task.Checks {
			fmt.Fprintln(&text, "  "+check.Summary())
		}
	}
	fmt.Fprint(out, printable(text.String()))
}
