package container

import (
	"os"
	"strings"
	"testing"
)

type panicking struct{}

func (panicking) Write([]byte) (int, error) { panic("in a session") }

func TestAPanicInAClientsWriterIsOnlyItsError(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	if _, err := input.WriteString("data"); err != nil {
		t.Fatal(err)
	}
	if err := copyOutput(output, nil, writeTo(panicking{})); err == nil || !strings.Contains(err.Error(), "in a session") {
		t.Errorf("got %v", err)
	}
}
