package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"crib/internal/cause"
)

func blobPath(data []byte) string { return "blobs/sha256/" + digestOf(data).Hex }

// layoutOf lists top in index.json, and holds the blobs of only the given images.
func layoutOf(top document, annotations map[string]string, images ...document) []entry {
	listed := describe(top.mediaType, top.data)
	listed.Annotations = annotations
	entries := []entry{file(blobPath(top.data), string(top.data))}
	for _, image := range images {
		for _, blob := range append(image.blobs, image.data) {
			entries = append(entries, file(blobPath(blob), string(blob)))
		}
	}
	return append(entries, file("index.json", string(must(json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: []v1.Descriptor{listed}})))))
}

func dockerManifest(config string, layers ...string) entry {
	return file("manifest.json", fmt.Sprintf(`[{"Config":%q,"RepoTags":["app:1"],"Layers":%s}]`, config, must(json.Marshal(layers))))
}

func TestLoadArchive(t *testing.T) {
	layer := tarOf(file("a", "1"))
	d, here := imageOf(layer, layer), "linux/"+runtime.GOARCH
	config := digestOf(d.blobs[0]).Hex + ".json"
	sparse := indexOf([]string{"linux/mips", here, here + "/v8"}, imageOf(), imageOf(tarOf()), d)
	oldDocker := tarOf(file("1/layer.tar", string(layer)), symlink("2/layer.tar", "../1/layer.tar"),
		file(config, string(d.blobs[0])), dockerManifest(config, "1/layer.tar", "2/layer.tar"))
	for name, archive := range map[string][]byte{
		"old docker":   oldDocker,
		"gzip":         gzipped(oldDocker),
		"zstd":         must(zstd.NewWriter(nil)).EncodeAll(oldDocker, nil),
		"new docker":   tarOf(append(layoutOf(sparse, nil, d), dockerManifest(blobPath(d.blobs[0]), blobPath(d.blobs[1]), blobPath(d.blobs[2])))...),
		"podman oci":   tarOf(layoutOf(d, map[string]string{"org.opencontainers.image.ref.name": "docker.io/library/app:1"}, d)...),
		"one platform": tarOf(layoutOf(sparse, map[string]string{"io.containerd.image.name": "app:1", "org.opencontainers.image.ref.name": "1"}, d)...),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			images, err := s.LoadArchive(t.Context(), bytes.NewReader(archive))
			check(t, err)
			wantList(t, append(images[0].Tags, images[0].ID), "docker.io/library/app:1", d.id())
			wantList(t, listing(t, mount(t, s, must(s.Find("app:1")))), "a=1")
			wantList(t, must(readDirNames(s.dir+"/"+tmpDir)))
		})
	}
}

func TestLoadWhatAnotherToolWrote(t *testing.T) {
	a, b, folder := must(random.Image(100, 2)), must(random.Image(100, 1)), t.TempDir()
	var archive bytes.Buffer
	check(t, tarball.MultiWrite(map[name.Tag]v1.Image{must(name.NewTag("a:1")): a, must(name.NewTag("a:2")): a, must(name.NewTag("b:1")): b}, &archive))
	s := newStore(t)
	if images := must(s.LoadArchive(t.Context(), &archive)); len(images) != 2 {
		t.Errorf("got %d images, want 2", len(images))
	}
	wantList(t, must(s.Find(must(a.ConfigName()).String())).Tags, "docker.io/library/a:1", "docker.io/library/a:2")

	check(t, must(layout.Write(folder, empty.Index)).AppendImage(b, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "latest"})))
	image := must(newStore(t).Load(t.Context(), os.DirFS(folder)))[0]
	wantList(t, append(image.Tags, image.ID), must(b.ConfigName()).String())
}

func TestBadArchiveLoadsNothing(t *testing.T) {
	layer, outside := tarOf(file("a", "1")), t.TempDir()+"/layer"
	writeFile(t, outside, string(layer))
	config, d := file("config", string(configOf(layer))), imageOf(layer)
	good := tarOf(config, dockerManifest("config", "layer"), file("layer", string(layer)))
	for name, c := range map[string]struct {
		archive []byte
		kind    error
		text    string
	}{
		"empty":          {nil, cause.Invalid, "neither manifest.json nor index.json"},
		"not a tar":      {slices.Repeat([]byte("text"), 500), cause.Corrupt, "invalid tar header"},
		"cut":            {good[:len(good)-2000], cause.Corrupt, "unexpected EOF"},
		"missing layer":  {tarOf(config, dockerManifest("config", "layer")), cause.NotFound, `"layer" is missing`},
		"link to a file": {tarOf(config, dockerManifest("config", "layer"), symlink("layer", outside)), cause.Invalid, "escapes"},
		"fifo":           {tarOf(entry{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "manifest.json"}}), cause.Invalid, "not a plain file"},
		"other platform": {tarOf(layoutOf(indexOf([]string{"linux/mips", "linux/" + runtime.GOARCH}, d, imageOf()), nil, d)...), cause.NotFound, "manifest for linux/" + runtime.GOARCH},
		"second is bad": {tarOf(config, file("good", string(layer)), file("bad", string(tarOf())), file("other", string(configOf(tarOf(file("b", ""))))),
			file("manifest.json", `[{"Config":"config","Layers":["good"]},{"Config":"other","Layers":["bad"]}]`)), cause.Corrupt, "diff id"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			_, err := s.LoadArchive(t.Context(), bytes.NewReader(c.archive))
			wantError(t, err, c.kind, c.text)
			wantEmpty(t, s)
		})
	}
}
