package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (t *turn) pull() {
	image := t.registry + "/bench/large:latest"
	if !t.pushed {
		check(remote.Write(must(name.NewTag(image, name.Insecure)), largeImage(), remote.WithContext(t.ctx)))
		t.pushed = true
	}
	t.up()
	syscall.Sync() // or this pull might wait while the previous one's data is written to disk
	t.record("pull", timed(func() { t.pullImage(&cri.ImageSpec{Image: image}) }))
}

// largeImage unpacks to 500 MB. Its files are pieces of a real program, so that they compress as an image's do.
func largeImage() v1.Image {
	program := must(os.ReadFile(filepath.Join(binDir, "bench")))
	layers := make([]v1.Layer, 5)
	var group errgroup.Group
	for i := range layers {
		group.Go(func() error { return try(func() { layers[i] = layerOf(program, i, 100e6) }) })
	}
	check(group.Wait())
	config := &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}}
	base := must(mutate.ConfigFile(empty.Image, config))
	return must(mutate.AppendLayers(base, layers...))
}

// layerOf holds about 700 files of 1 KB to 1 MB, most of them small.
func layerOf(content []byte, index, size int) v1.Layer {
	var packed bytes.Buffer
	zipper := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	archive, random := tar.NewWriter(zipper), rand.New(rand.NewPCG(uint64(index), 0))
	for i := 0; size > 0; i++ {
		dir := fmt.Sprintf("%d-%d/", index, i/20)
		if i%20 == 0 {
			check(archive.WriteHeader(&tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}))
		}
		n := min(size, int(1000*math.Pow(1000, random.Float64())))
		check(archive.WriteHeader(&tar.Header{Name: fmt.Sprint(dir, i), Size: int64(n), Mode: 0o644}))
		must(archive.Write(content[random.IntN(len(content)-n):][:n]))
		size -= n
	}
	check(archive.Close())
	check(zipper.Close())
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return must(tarball.LayerFromOpener(open))
}
