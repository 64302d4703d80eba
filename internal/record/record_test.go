package record

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	for stored, want := range map[string]error{
		`{"version":1,"record":7}`:         nil,
		`{"version":2,"record":{"new":1}}`: ErrNewer,
		`{"version":1,"rec`:                ErrTorn,
		``:                                 ErrTorn,
	} {
		if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read[int](path); !errors.Is(err, want) || err == nil && got != 7 {
			t.Errorf("%s: got %v and %v, want %v", stored, got, err, want)
		}
	}
}
