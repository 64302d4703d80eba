package images

import (
	"os"
	"path/filepath"
	"testing"

	"crib/internal/cause"
)

func TestSharedImages(t *testing.T) {
	r, owner, base := newRegistry(t), newStore(t), tarOf(file("base", "1"))
	name := r.push("app:1", imageOf(base))
	owned := pull(t, owner, name)
	pull(t, owner, HostImage)
	read := func(s *Store, layer, file string) string {
		return string(must(os.ReadFile(filepath.Join(s.LayerDir(layer), file))))
	}

	options := Options{Dir: t.TempDir(), Shared: owner.dir}
	s := must(Open(options))
	image := must(s.Acquire(name))
	wantList(t, []string{image.ID, read(s, image.Layers[0], "base")}, owned.ID, "1")
	s.Release(image.Layers)
	wantError(t, findError(s, HostImage), cause.NotFound, "not found")

	// An image of its own may stand on a shared layer.
	child := pull(t, s, r.push("child:1", imageOf(base, tarOf(file("more", "2")))))
	wantList(t, []string{read(s, child.Layers[0], "more"), child.Layers[1]}, "2", owned.Layers[0])

	// A removal lasts, and takes nothing from the owner.
	check(t, s.Remove(name))
	check(t, s.Remove(child.ID))
	wantEmpty(t, s)
	s = must(Open(options))
	wantEmpty(t, s)
	wantList(t, []string{read(owner, owned.Layers[0], "base")}, "1")

	// A pull asks no registry: there, the tag has moved.
	r.push("app:1", imageOf(tarOf(file("newer", ""))))
	wantList(t, []string{pull(t, s, name).ID}, owned.ID)

	// A damaged layer is replaced in this store alone.
	check(t, os.Truncate(filepath.Join(owner.LayerDir(owned.Layers[0]), "base"), 0))
	pull(t, s, r.host+"/child:1")
	wantList(t, []string{read(s, owned.Layers[0], "base"), read(owner, owned.Layers[0], "base")}, "1", "")
}
