package images

import (
	"fmt"
	"testing"
)

func TestLayerWithTooManyFilesToSyncEach(t *testing.T) {
	entries := []entry{file("a", "1")}
	for i := range maxFileSyncs {
		entries = append(entries, hardLink(fmt.Sprint(i), "a"))
	}
	if got := len(must(readDirNames(mountLayers(t, tarOf(entries...))))); got != len(entries) {
		t.Errorf("got %d files, want %d", got, len(entries))
	}
}

// BenchmarkPull shows what syncing costs, for few large files and for many small ones.
func BenchmarkPull(b *testing.B) {
	for _, c := range []struct{ files, size int }{{700, 150_000}, {20_000, 2000}} {
		b.Run(fmt.Sprint(c.files, "files"), func(b *testing.B) {
			var entries []entry
			content := noise(c.size)
			for i := range c.files {
				entries = append(entries, file(fmt.Sprint(i/20, "/", i), content))
			}
			ref := newRegistry(b).push("app:1", imageOf(tarOf(entries...)))
			for b.Loop() {
				pull(b, newStore(b), ref)
			}
		})
	}
}
