package images

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"crib/internal/cause"
)

func TestPeersStoreALayerOnce(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	open := func(i int) *Store {
		peers := Peers{Added: func() []string { return dirs[1:] }}
		if i > 0 {
			peers.First = dirs[0]
		}
		return must(Open(Options{Dir: dirs[i], Peers: peers}))
	}
	open(0)
	second, third := open(1), open(2)
	r, base := newRegistry(t), tarOf(file("base", "1"))
	name := r.push("app:1", imageOf(base))
	layer := pull(t, second, name).Layers[0]
	read := func(s *Store) string {
		text, _ := os.ReadFile(filepath.Join(s.LayerDir(layer), "base"))
		return string(text)
	}

	// What another node has pulled is no image of the first, and no garbage to it either, even at a start.
	first := open(0)
	wantError(t, findError(first, name), cause.NotFound, "not found")
	r.onBlob(gzipped(base), func(http.ResponseWriter, *http.Request) bool {
		t.Error("a layer is fetched again")
		return false
	})
	pull(t, third, name)
	pull(t, first, name)
	wantList(t, []string{must(filepath.EvalSymlinks(third.LayerDir(layer)))}, must(filepath.EvalSymlinks(first.LayerDir(layer))))

	check(t, first.Remove(name))
	check(t, second.Remove(name))
	wantList(t, []string{read(third), read(second)}, "1", "")
	check(t, third.Remove(name))
	first.collectGarbage()
	wantEmpty(t, first)
}
