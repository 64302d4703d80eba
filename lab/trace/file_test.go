package trace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASavedTraceFromAFileOrAPipe(t *testing.T) {
	const event = `{"v":1,"kind":"step"}` + "\n"
	many := strings.Repeat(event, 2*batchEvents+1)
	for text, want := range map[string]string{
		many:                    "1001 events",
		"\ufeff" + event:        "1 events",
		many + `{"v":1`:         "event 1002: the file ends in the middle of an event; 1001 events",
		`{"V":1,"Kind":"step"}`: "1 events",
		`{"v":1`:                "failed: event 1: the file ends",
		many + "}":              "event 1002 is not from",
	} {
		path := filepath.Join(t.TempDir(), "saved")
		reader, writer, err := os.Pipe()
		if err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		go func() {
			defer writer.Close()
			fmt.Fprint(writer, text)
		}()
		for _, path := range []string{path, fmt.Sprint("/dev/fd/", reader.Fd())} {
			if got := readAll(path); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
		reader.Close()
	}
}

func readAll(path string) (summary string) {
	saved, err := Open(path)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer saved.Close()
	count := 0
	for batch, err := range saved.Events(func(why error) { summary += why.Error() + "; " }) {
		if count += len(batch); err != nil {
			return "failed: " + err.Error()
		}
	}
	return fmt.Sprint(summary, count, " events")
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, maxFile+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); !errors.Is(err, errTooLarge) {
		t.Error("got", err)
	}
}
