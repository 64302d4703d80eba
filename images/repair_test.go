package images

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"crib/internal/aside"
	"crib/internal/cause"
)

func TestUntidyStoreOpens(t *testing.T) {
	ref := newRegistry(t).push("app:1", imageOf(tarOf(file("a", "1")), tarOf(file("b", "2"))))
	for _, c := range []struct {
		path, content string // LAYER is the top one; the content "gone" only deletes
		images        int
		says          string
	}{
		{"index.json", `{"ver`, 0, "index is damaged"},
		{"index.json", "", 0, "index is damaged"},
		{"index.json", "\x00\x00\x00\x00", 0, "unlisted-layers"},
		{"index.json", `{"version":1,"layers":null}`, 0, "lacks"},
		{"index.json", `{"version":1,"layers":{},"images":[{}]}`, 0, "dropped the image"},
		{"index.json", "gone", 0, "unlisted-layers"},
		{"index.json", "fifo", 0, "not a plain file"},
		{".DS_Store", "x", 1, ".DS_Store"},
		{"layers/.DS_Store", "x", 1, ".DS_Store"},
		{"layers/New Folder/notes", "x", 1, "New Folder"},
		{"layers/LAYER", "gone", 0, "app:1"},
		{"layers/LAYER", "x", 0, "app:1"},
		{"layers", "gone", 0, "app:1"},
		{"layers", "x", 0, "needs a folder"},
		{"tmp", "x", 1, "needs a folder"},
		{"", "x", 0, "needs a folder"},
	} {
		t.Run(c.path+" "+c.says, func(t *testing.T) {
			data := t.TempDir()
			options := Options{Dir: data + "/images"}
			image := pull(t, must(Open(options)), ref)
			path := filepath.Join(options.Dir, strings.Replace(c.path, "LAYER", image.Layers[0], 1))
			check(t, os.RemoveAll(path))
			if c.content == "fifo" {
				check(t, unix.Mkfifo(path, 0o600))
			} else if c.content != "gone" {
				writeFile(t, path, c.content)
			}
			must(CountWithOtherIDMap(options.Dir, nil, nil))

			s := must(Open(options))
			said := string(must(os.ReadFile(aside.Log(data))))
			if len(s.List()) != c.images || !strings.Contains(said, c.says) {
				t.Errorf("%d images, and it said %q", len(s.List()), said)
			}
			s = must(Open(options))
			wantList(t, []string{string(must(os.ReadFile(aside.Log(data))))}, said) // it is said once
			wantList(t, listing(t, mount(t, s, pull(t, s, ref))), "a=1", "b=2")
		})
	}
}

func TestLostIndexSparesContainers(t *testing.T) {
	s, ref := newStore(t), newRegistry(t).push("app:1", imageOf(tarOf(file("a", "1"))))
	image := pull(t, s, ref)
	check(t, os.Remove(indexPath(s.dir)))
	s = must(Open(Options{Dir: s.dir, InUse: [][]string{image.Layers}}))
	t.Run("still whole", func(t *testing.T) { wantList(t, listing(t, mount(t, s, image)), "a=1") })
	s.Release(image.Layers)
	wantEmpty(t, s)
}

func TestDamagedLayerIsNotReused(t *testing.T) {
	r, base := newRegistry(t), tarOf(file("a", "1"))
	for name, damage := range map[string]func(path string) error{
		"emptied":     func(path string) error { return os.Truncate(path, 0) },
		"deleted":     os.Remove,
		"overwritten": func(path string) error { return os.WriteFile(path, []byte{0}, 0) },
		"layer gone":  func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			first := pull(t, s, r.push("app:1", imageOf(base)))
			check(t, damage(s.LayerDir(first.Layers[0])+"/a"))
			second := pull(t, s, r.push("app:2", imageOf(base, tarOf(file("b", "2")))))
			wantList(t, listing(t, mount(t, s, second)), "a=1", "b=2")
			wantList(t, must(readDirNames(filepath.Join(s.dir, layersDir))), sortedSet(second.Layers)...)
		})
	}
}

func TestDamagedImageIsAbsentUntilPulled(t *testing.T) {
	s, ref := newStore(t), newRegistry(t).push("app:1", imageOf(tarOf(file("a", "1"))))
	layer := s.LayerDir(pull(t, s, ref).Layers[0])
	writeFile(t, layer+"/.DS_Store", "")
	must(must(Open(Options{Dir: s.dir})).Acquire(ref))

	check(t, os.Truncate(layer+"/a", 0))
	s = must(Open(Options{Dir: s.dir}))
	_, err := s.Acquire(ref)
	wantError(t, err, cause.NotFound, "pull or load it again")
	wantError(t, findError(s, ref), cause.NotFound, "cut short")
	pull(t, s, ref)
	wantList(t, listing(t, mount(t, s, must(s.Acquire(ref)))), "a=1")
}

// A layer with no census runs as it is. A pull replaces it once, and a container keeps the copy that it has mounted.
func TestLayerWithoutACensus(t *testing.T) {
	r, s, d := newRegistry(t), newStore(t), imageOf(tarOf(file("d/a", "1")))
	ref := r.push("app:1", d)
	name := pull(t, s, ref).Layers[0]
	record := s.index.Layers[name]
	record.Census = census{}
	s.index.Layers[name] = record
	check(t, s.index.write(s.dir))
	var fetches atomic.Int32
	r.onBlob(d.blobs[1], func(http.ResponseWriter, *http.Request) bool { fetches.Add(1); return false })

	s = must(Open(Options{Dir: s.dir}))
	image := must(s.Acquire(ref))
	t.Run("mounted", func(t *testing.T) {
		root := mount(t, s, image)
		pull(t, s, ref)
		s = must(Open(Options{Dir: s.dir, InUse: [][]string{image.Layers}}))
		pull(t, s, ref)
		wantList(t, append(listing(t, root), fmt.Sprint(fetches.Load())), "d/", "d/a=1", "1")
	})
	s.Release(image.Layers)
	wantList(t, must(readDirNames(filepath.Join(s.dir, layersDir))), name)
}
