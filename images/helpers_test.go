package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"crib/internal/nstest"
)

func TestMain(m *testing.M) {
	// Keep the user's own credentials, helpers, CAs and proxies out of the tests.
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE"} {
		os.Setenv(name, "/nonexistent")
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		os.Unsetenv(name)
		os.Unsetenv(strings.ToLower(name))
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	nstest.Main(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for steps of a test's set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v (kind %v), want kind %v with %q", err, kindOf(err), kind, text)
	}
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func wantEmpty(t *testing.T, s *Store) {
	t.Helper()
	wantList(t, must(readDirNames(filepath.Join(s.dir, layersDir))))
	wantList(t, must(readDirNames(filepath.Join(s.dir, tmpDir))))
	if len(s.List()) != 0 || len(s.refs) != 0 || s.Usage() != (Usage{Dir: s.dir}) {
		t.Fatalf("the store still has images %v, holds %v or usage %v", s.List(), s.refs, s.Usage())
	}
}

func newStore(t testing.TB, mirrors ...Mirror) *Store {
	return must(Open(Options{Dir: t.TempDir(), Mirrors: mirrors}))
}

func pull(t testing.TB, s *Store, ref string) Image {
	t.Helper()
	image, err := s.Pull(t.Context(), ref, Credentials{}, nil)
	check(t, err)
	return image
}

func pullError(t *testing.T, s *Store, ref string) error {
	_, err := s.Pull(t.Context(), ref, Credentials{}, nil)
	return err
}

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func dir(name string, mode int64) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func symlink(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func hardLink(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

func tarOf(entries ...entry) []byte {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, e := range entries {
		must(0, w.WriteHeader(&e.Header))
		must(io.WriteString(w, e.content))
	}
	must(0, w.Close())
	return buffer.Bytes()
}

func gzipped(data []byte) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	must(w.Write(data))
	must(0, w.Close())
	return buffer.Bytes()
}

// A document is a manifest or an index, with all that it refers to.
type document struct {
	mediaType types.MediaType
	data      []byte
	blobs     [][]byte // the config, then the layers
	children  []document
}

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Digest: digestOf(data), Size: int64(len(data))}
}

func configOf(tars ...[]byte) []byte {
	config := v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{User: "app"}}
	for _, tar := range tars {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digestOf(tar))
	}
	return must(json.Marshal(config))
}

func imageOf(tars ...[]byte) document {
	var blobs [][]byte
	for _, tar := range tars {
		blobs = append(blobs, gzipped(tar))
	}
	return manifestOf(configOf(tars...), blobs...)
}

func manifestOf(config []byte, blobs ...[]byte) document {
	m := v1.Manifest{SchemaVersion: 2, Config: describe(types.OCIConfigJSON, config)}
	for _, blob := range blobs {
		m.Layers = append(m.Layers, describe(types.OCILayer, blob))
	}
	return document{types.OCIManifestSchema1, must(json.Marshal(m)), append([][]byte{config}, blobs...), nil}
}

func (d document) id() string { return digestOf(d.blobs[0]).String() }

// indexOf takes a platform for each image.
func indexOf(platforms []string, images ...document) document {
	m := v1.IndexManifest{SchemaVersion: 2}
	for i, image := range images {
		entry := describe(image.mediaType, image.data)
		entry.Platform = must(v1.ParsePlatform(platforms[i]))
		m.Manifests = append(m.Manifests, entry)
	}
	return document{types.OCIImageIndex, must(json.Marshal(m)), nil, images}
}

// A testRegistry is a real registry on loopback, with a hook in front of it.
type testRegistry struct {
	*httptest.Server
	host    string
	backend http.Handler
	hook    atomic.Pointer[hook]
}

// A hook reports whether it answered the request.
type hook func(http.ResponseWriter, *http.Request) bool

func newRegistry(t testing.TB) *testRegistry { return startRegistry(t, (*httptest.Server).Start) }

func startRegistry(t testing.TB, start func(*httptest.Server)) *testRegistry {
	quiet := log.New(io.Discard, "", 0)
	r := &testRegistry{backend: registry.New(registry.Logger(quiet))}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if h := r.hook.Load(); h == nil || !(*h)(w, request) {
			r.backend.ServeHTTP(w, request)
		}
	}))
	r.Config.ErrorLog = quiet
	start(r.Server)
	t.Cleanup(r.Close)
	r.host = r.Listener.Addr().String()
	return r
}

func (r *testRegistry) intercept(h hook) { r.hook.Store(&h) }

// onBlob intercepts the requests for one blob.
func (r *testRegistry) onBlob(blob []byte, h hook) {
	digest := digestOf(blob).String()
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		return strings.HasSuffix(request.URL.Path, digest) && h(w, request)
	})
}

// push stores a document as REPOSITORY:TAG, and returns the name to pull.
func (r *testRegistry) push(name string, d document) string {
	repository, tag, _ := strings.Cut(name, ":")
	send := func(method, resource string, data []byte) {
		request, response := httptest.NewRequest(method, "/v2/"+repository+resource, bytes.NewReader(data)), httptest.NewRecorder()
		request.Header.Set("Content-Type", string(d.mediaType))
		if r.backend.ServeHTTP(response, request); response.Code != http.StatusCreated {
			panic(response.Body.String())
		}
	}
	for _, child := range d.children {
		r.push(repository+":child", child)
	}
	for _, blob := range d.blobs {
		send(http.MethodPost, "/blobs/uploads/?digest="+digestOf(blob).String(), blob)
	}
	send(http.MethodPut, "/manifests/"+tag, d.data)
	return r.host + "/" + name
}

// mount stacks an image as the node does, and returns its root.
func mount(t *testing.T, s *Store, image Image) string {
	t.Helper()
	root := t.TempDir()
	// Relative names let a hundred layers fit in the options.
	t.Chdir(filepath.Dir(s.LayerDir(image.Layers[0])))
	options := "userxattr,lowerdir=" + strings.Join(image.Layers, ":") + ":" + t.TempDir()
	check(t, unix.Mount("overlay", root, "overlay", 0, options))
	t.Cleanup(func() { check(t, unix.Unmount(root, 0)) })
	return root
}

// mountLayers pulls an image made of tars, lowest first, and mounts it.
func mountLayers(t *testing.T, tars ...[]byte) string {
	t.Helper()
	s := newStore(t)
	return mount(t, s, pull(t, s, newRegistry(t).push("app:1", imageOf(tars...))))
}

// listing shows a tree as "dir/", "file=content" and "link->target".
func listing(t *testing.T, root string) (lines []string) {
	t.Helper()
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case d.IsDir():
			lines = append(lines, name+"/")
		case d.Type() == fs.ModeSymlink:
			lines = append(lines, name+"->"+must(os.Readlink(filepath.Join(root, name))))
		case d.Type().IsRegular():
			lines = append(lines, name+"="+string(must(os.ReadFile(filepath.Join(root, name)))))
		default:
			lines = append(lines, name+"?")
		}
		return err
	}))
	return lines
}
