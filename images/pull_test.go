package images

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

func noise(size int) string {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return string(data)
}

// sendHalf starts to answer with a blob.
func sendHalf(w http.ResponseWriter, blob []byte) {
	w.Header().Set("Content-Length", fmt.Sprint(len(blob)))
	_, _ = w.Write(blob[:len(blob)/2])
	w.(http.Flusher).Flush()
}

func TestPullDockerManifest(t *testing.T) {
	ref, pushed := newRegistry(t).host+"/app", must(random.Image(1000, 3))
	check(t, remote.Write(must(name.ParseReference(ref)), pushed))
	done := map[string]bool{}
	image, err := newStore(t).Pull(t.Context(), ref, Credentials{}, func(p Progress) { done[p.Layer] = p.Done == p.Total })
	check(t, err)
	wantList(t, image.Tags, ref+":latest")
	wantList(t, image.Digests, ref+"@"+must(pushed.Digest()).String())
	if image.ID != must(pushed.ConfigName()).String() || len(image.Layers) != 3 || image.Size < 3000 {
		t.Errorf("got %+v", image)
	}
	for _, layer := range must(pushed.Layers()) {
		if !done[must(layer.Digest()).String()] {
			t.Errorf("progress did not finish every layer: %v", done)
		}
	}
}

func TestPullByDigestGivesNoTag(t *testing.T) {
	d := imageOf(tarOf())
	ref, digest := newRegistry(t).push("app:1", d), "@"+digestOf(d.data).String()
	image := pull(t, newStore(t), ref+digest)
	wantList(t, image.Tags)
	wantList(t, image.Digests, strings.TrimSuffix(ref, ":1")+digest)
}

func TestCompressions(t *testing.T) {
	a, b, c := tarOf(file("a", "gzip")), tarOf(file("b", "zstd")), tarOf(file("c", "plain"))
	d := manifestOf(configOf(a, b, c), gzipped(a), must(zstd.NewWriter(nil)).EncodeAll(b, nil), c)
	s := newStore(t)
	wantList(t, listing(t, mount(t, s, pull(t, s, newRegistry(t).push("app:1", d)))), "a=gzip", "b=zstd", "c=plain")
}

func TestIndexPicksThisPlatform(t *testing.T) {
	r, s := newRegistry(t), newStore(t)
	ours, other, here := imageOf(tarOf(file("ours", ""))), imageOf(tarOf(file("other", ""))), "linux/"+runtime.GOARCH
	d := indexOf([]string{"linux/mips", "windows/" + runtime.GOARCH, here + "/v9", here}, other, other, other, ours)
	image := pull(t, s, r.push("app:1", d))
	wantList(t, []string{image.ID}, ours.id())
	wantList(t, image.Digests, r.host+"/app@"+digestOf(d.data).String())
	wantError(t, pullError(t, s, r.push("app:2", indexOf([]string{"linux/mips"}, other))), cause.NotFound, `only for ["linux/mips"]`)
}

func TestFailedPullLeavesNothing(t *testing.T) {
	base, top := tarOf(file("base", "")), tarOf(file("top", noise(300000)))
	d := manifestOf(configOf(base, top), base, top)
	serve := func(data []byte) hook {
		return func(w http.ResponseWriter, _ *http.Request) bool { _, _ = w.Write(data); return true }
	}
	flipped := bytes.Clone(top)
	flipped[1000] ^= 1
	for name, c := range map[string]struct {
		blob []byte
		hook hook
		kind error
		text string
	}{
		"changed layer":    {top, serve(flipped), cause.Corrupt, "its digest is"},
		"longer layer":     {top, serve(append(bytes.Clone(top), 0)), cause.Corrupt, "longer than"},
		"shorter layer":    {top, serve(top[:2000]), cause.Corrupt, "unexpected EOF"},
		"changed config":   {d.blobs[0], serve(configOf(top, base)), cause.Corrupt, "config: its digest is"},
		"changed manifest": {d.data, serve(imageOf(base).data), cause.Corrupt, "manifest: its digest is"},
		"huge manifest":    {d.data, serve(make([]byte, maxDocumentBytes+1)), cause.Invalid, "limit"},
		"missing layer":    {top, func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true }, cause.NotFound, "layer 2 of 2"},
		"server error":     {top, func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(503); return true }, cause.Unavailable, "503"},
		"cut":              {top, func(w http.ResponseWriter, _ *http.Request) bool { sendHalf(w, top); return true }, cause.Unavailable, "was cut"},
	} {
		t.Run(name, func(t *testing.T) {
			r, s := newRegistry(t), newStore(t)
			r.onBlob(c.blob, c.hook)
			wantError(t, pullError(t, s, r.push("app:1", d)+"@"+digestOf(d.data).String()), c.kind, c.text)
			wantEmpty(t, s)
		})
	}
}

func TestUnusableImages(t *testing.T) {
	r, s, layer := newRegistry(t), newStore(t), tarOf(file("a", ""))
	chart := imageOf(layer)
	chart.data = bytes.ReplaceAll(chart.data, []byte(types.OCIConfigJSON), []byte("application/vnd.cncf.helm.config.v1+json"))
	wantError(t, pullError(t, s, r.push("app:1", chart)), cause.Invalid, "not a container image")
	wantError(t, pullError(t, s, r.push("app:2", manifestOf(configOf(tarOf()), layer))), cause.Corrupt, "diff id")
	wantError(t, pullError(t, s, r.push("app:3", manifestOf(configOf(), layer))), cause.Corrupt, "config lists 0")
	wantError(t, pullError(t, s, r.push("app:4", manifestOf([]byte(`{"os":"windows"}`)))), cause.Invalid, "not for Linux")
	wantError(t, pullError(t, s, r.host+"/app:5"), cause.NotFound, "app:5")
	wantError(t, pullError(t, s, r.host+"/Upper"), cause.Invalid, "lowercase")
	r.Close()
	wantError(t, pullError(t, s, r.host+"/app:1"), cause.Unavailable, "connection refused")
	wantEmpty(t, s)
}

func TestCutDownloadResumes(t *testing.T) {
	r, d := newRegistry(t), imageOf(tarOf(file("a", noise(300000))))
	r.onBlob(d.blobs[1], func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Range") == "" {
			sendHalf(w, d.blobs[1])
		} else {
			http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(d.blobs[1]))
		}
		return true
	})
	pull(t, newStore(t), r.push("app:1", d))
}

func TestSilentServerTimesOut(t *testing.T) {
	r, s, d := newRegistry(t), newStore(t), imageOf(tarOf(file("a", noise(300000))))
	s.limits.idleTimeout = time.Second
	r.onBlob(d.blobs[1], func(w http.ResponseWriter, request *http.Request) bool {
		sendHalf(w, d.blobs[1])
		<-request.Context().Done()
		return true
	})
	wantError(t, pullError(t, s, r.push("app:1", d)), cause.Unavailable, "sent nothing for 1s")
	wantEmpty(t, s)
}

func TestFullDisk(t *testing.T) {
	disk, r := t.TempDir(), newRegistry(t)
	check(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"))
	defer unix.Unmount(disk, unix.MNT_DETACH) //nolint:errcheck // TempDir reports a mount that stays
	s := must(Open(Options{Dir: disk}))
	wantError(t, pullError(t, s, r.push("big:1", imageOf(tarOf(), tarOf(file("a", noise(2<<20)))))), unix.ENOSPC, "is full")
	wantEmpty(t, s)

	image := pull(t, s, r.push("small:1", imageOf(tarOf(file("a", noise(100000))))))
	filler := must(unix.Creat(disk+"/filler", 0o600))
	defer unix.Close(filler)
	must(unix.Write(filler, make([]byte, 1<<20)))
	check(t, s.Remove(image.ID))
	wantEmpty(t, s)
}

func TestConcurrentPullsFetchALayerOnce(t *testing.T) {
	r, s, shared := newRegistry(t), newStore(t), tarOf(file("a", noise(300000)))
	var fetches atomic.Int32
	r.onBlob(gzipped(shared), func(http.ResponseWriter, *http.Request) bool { fetches.Add(1); return false })
	var pulls sync.WaitGroup
	for i := range 8 {
		ref := r.push(fmt.Sprint("app:", i), imageOf(shared, tarOf(file("b", fmt.Sprint(i%2)))))
		pulls.Go(func() {
			if err := pullError(t, s, ref); err != nil {
				t.Error(err)
			}
		})
	}
	pulls.Wait()
	if fetches.Load() != 1 || len(s.List()) != 2 || len(s.index.Layers) != 3 {
		t.Errorf("got %d fetches, %d images and %d layers, want 1, 2 and 3", fetches.Load(), len(s.List()), len(s.index.Layers))
	}
}

func TestCancellingOnePullSparesAnother(t *testing.T) {
	r, s, d := newRegistry(t), newStore(t), imageOf(tarOf(file("a", noise(300000))))
	ref, started := r.push("app:1", d), make(chan struct{})
	var fetches atomic.Int32
	r.onBlob(d.blobs[1], func(w http.ResponseWriter, request *http.Request) bool {
		if fetches.Add(1) > 1 {
			return false
		}
		sendHalf(w, d.blobs[1])
		close(started)
		<-request.Context().Done()
		return true
	})
	ctx, cancel := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := s.Pull(ctx, ref, Credentials{}, nil)
		first <- err
	}()
	<-started
	_, err := s.Pull(t.Context(), ref, Credentials{}, func(Progress) { cancel() })
	check(t, err)
	wantError(t, <-first, context.Canceled, "pull")
	check(t, s.Remove(ref))
	wantEmpty(t, s)
}

func TestMemoryDoesNotGrowWithTheLayer(t *testing.T) {
	const size = 128 << 20
	r, s := newRegistry(t), newStore(t)
	ref := r.push("app:1", imageOf(tarOf(file("a", strings.Repeat("x", size)))))
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, peak := live(), int64(0)
	_, err := s.Pull(t.Context(), ref, Credentials{}, func(Progress) { peak = max(peak, live()) })
	check(t, err)
	if peak-before > size/8 {
		t.Errorf("the live heap grew by %d bytes", peak-before)
	}
}
