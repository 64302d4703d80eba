package crilog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// entries logs the pieces, and returns each entry from its tag on.
func entries(t *testing.T, terminal bool, pieces ...[]byte) (tagged []string) {
	path := filepath.Join(t.TempDir(), "new", "0.log")
	log, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	stream := log.Stream("stdout", terminal)
	for _, piece := range pieces {
		stream.Append(piece)
	}
	stream.Flush()
	log.Close()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		_, entry, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "Z stdout ")
		tagged = append(tagged, entry)
	}
	return tagged
}

func TestTags(t *testing.T) {
	full := strings.Repeat("x", MaxEntry)
	for name, c := range map[string]struct {
		input string
		want  []string
	}{
		"lines":         {"a\n\nb\r\n", []string{"F a", "F ", "F b\r"}},
		"unfinished":    {"a\nb", []string{"F a", "P b"}},
		"at the limit":  {full + "\n", []string{"F " + full}},
		"past it":       {full + "y\n", []string{"P " + full, "F y"}},
		"twice, no end": {full + full, []string{"P " + full, "P " + full}},
	} {
		if got := entries(t, false, []byte(c.input)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %.40q, want %.40q", name, got, c.want)
		}
	}
}

func TestATerminalsCarriageReturnIsDropped(t *testing.T) {
	full := strings.Repeat("x", MaxEntry)
	input := []byte("a\r\n\r\nb\rc\r\r\n" + full + "\r\n" + full + "\r")
	want := []string{"F a", "F ", "F b\rc\r", "F " + full, "P " + full, "P \r"}
	for _, size := range []int{1, 2, len(input)} {
		if got := entries(t, true, slices.Collect(slices.Chunk(input, size))...); !slices.Equal(got, want) {
			t.Errorf("in pieces of %d: got %.40q, want %.40q", size, got, want)
		}
	}
}

func TestEntriesDoNotDependOnHowOutputIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var output []byte
		for range 20 {
			length := []int{0, 80, MaxEntry, 2 * MaxEntry}[random.IntN(4)] + random.IntN(3) - 1
			output = append(append(output, bytes.Repeat([]byte{'a' + byte(random.IntN(26))}, max(length, 0))...), '\n')
		}
		cut := entries(t, false, slices.Collect(slices.Chunk(output, 1+random.IntN(MaxEntry*2)))...)
		if !slices.Equal(cut, entries(t, false, output)) {
			t.Fatal("the entries differ from those of one write")
		}
		var joined string
		for _, entry := range cut {
			if joined += entry[2:]; entry[0] == 'F' {
				joined += "\n"
			}
		}
		if joined != string(output) {
			t.Fatal("the entries do not add up to the output")
		}
	}
}
