package images

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

func TestLayersStack(t *testing.T) {
	device := entry{Header: tar.Header{Typeflag: tar.TypeChar, Name: "a", Devmajor: 1, Devminor: 3}}
	merged := []entry{file("u/a", "1"), symlink("l", "u")}
	for name, c := range map[string]struct {
		lower, upper []entry
		want         string
	}{
		"whiteout":                  {[]entry{file("a", "1"), file("b", "2"), file("d/x", "")}, []entry{file(".wh.a", ""), file(".wh.d", "")}, "b=2"},
		"whiteout of nothing":       {nil, []entry{file("d/.wh.a", "")}, "d/"},
		"whiteout after a new file": {[]entry{file("a", "1")}, []entry{file("a", "2"), file(".wh.a", "")}, "a=2"},
		"whiteout before a new dir": {[]entry{file("d/old", "")}, []entry{file(".wh.d", ""), file("d/new", "")}, "d/ d/new="},
		"opaque directory":          {[]entry{file("d/old", ""), file("e", "")}, []entry{file("d/new", ""), file("d/.wh..wh..opq", "")}, "d/ d/new= e="},
		"opaque root":               {[]entry{file("old", "")}, []entry{file(".wh..wh..opq", ""), file("new", "")}, "new="},
		"later entry wins":          {nil, []entry{file("a/x", ""), file("a", "1"), file("b", ""), dir("b", 0o755)}, "a=1 b/"},
		"link in the layer":         {nil, []entry{file("a", "1"), hardLink("b", "/a"), hardLink("a", "a")}, "a=1 b=1"},
		"link to a lower layer":     {[]entry{file("a", "1")}, []entry{hardLink("b", "a"), hardLink("c", "b"), file("a", "2")}, "a=2 b=1 c=1"},
		"link by a lower symlink":   {[]entry{file("u/a", "1"), symlink("l", "/u")}, []entry{hardLink("b", "l/a")}, "b=1 l->/u u/ u/a=1"},
		"file through a symlink":    {nil, []entry{dir("u", 0o755), symlink("l", "/u"), file("l/a", "1")}, "l->/u u/ u/a=1"},
		"file by a lower symlink":   {merged, []entry{file("l/b", "2"), file("l/d/c", "3")}, "l->u u/ u/a=1 u/b=2 u/d/ u/d/c=3"},
		"later entry wins by one":   {merged, []entry{file("l/b", "2"), file("u/b", "3"), file("u/c", "4"), file("l/c", "5")}, "l->u u/ u/a=1 u/b=3 u/c=5"},
		"whiteout by one":           {merged, []entry{file("l/.wh.a", "")}, "l->u u/"},
		"opaque by one":             {merged, []entry{file("l/.wh..wh..opq", ""), file("l/b", "2")}, "l->u u/ u/b=2"},
		"link placed by one":        {merged, []entry{hardLink("l/b", "l/a")}, "l->u u/ u/a=1 u/b=1"},
		"link to a new file by one": {merged, []entry{file("u/a", "2"), hardLink("b", "l/a")}, "b=2 l->u u/ u/a=2"},
		"own symlink to one":        {merged, []entry{symlink("m", "l"), file("m/b", "2")}, "l->u m->l u/ u/a=1 u/b=2"},
		"directory replaces one":    {merged, []entry{dir("l", 0o755), file("l/b", "2")}, "l/ l/b=2 u/ u/a=1"},
		"whiteout removes one":      {merged, []entry{file(".wh.l", ""), file("l/b", "2")}, "l/ l/b=2 u/ u/a=1"},
		"opaque root removes one":   {merged, []entry{file(".wh..wh..opq", ""), file("l/b", "2")}, "l/ l/b=2"},
		"dangling lower symlink":    {[]entry{symlink("l", "/u/v")}, []entry{file("l/b", "2")}, "l->/u/v u/ u/v/ u/v/b=2"},
		"aufs":                      {nil, []entry{file(".wh..wh.aufs", ""), dir(".wh..wh.plnk", 0o700), file(".wh..wh.plnk/1.2", "1"), hardLink("a", ".wh..wh.plnk/1.2")}, "a=1"},
		"dot-dot stops at the root": {nil, []entry{file("../../a", "1"), hardLink("b", "../a")}, "a=1 b=1"},
		"device":                    {[]entry{file("a", "1")}, []entry{device, hardLink("b", "a"), file("c", "")}, "c="},
		"fifo":                      {nil, []entry{{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "p"}}}, "p?"},
		"read-only directory":       {nil, []entry{dir("./d/", 0o555), file("/d/a", "1")}, "d/ d/a=1"},
	} {
		t.Run(name, func(t *testing.T) {
			wantList(t, listing(t, mountLayers(t, tarOf(c.lower...), tarOf(c.upper...))), strings.Fields(c.want)...)
		})
	}
}

// Random layers must mount as what applying them in turn to one tree gives.
func TestRandomLayersMatchAModel(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		model := map[string]string{} // path -> line of the listing
		removeUnder := func(prefix string) {
			maps.DeleteFunc(model, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
		}
		var tars [][]byte
		for layer := range 5 {
			var entries []entry
			var fill func(prefix string)
			fill = func(prefix string) {
				if random.IntN(8) == 0 {
					entries = append(entries, file(prefix+opaqueMarker, ""))
					removeUnder(prefix)
				}
				for _, base := range []string{"a", "b", "c"} {
					name := prefix + base
					switch choice := random.IntN(6); {
					case choice == 0:
						entries = append(entries, file(prefix+whiteoutPrefix+base, ""))
						delete(model, name)
						removeUnder(name + "/")
					case choice == 1:
						entries = append(entries, file(name, fmt.Sprint(layer)))
						model[name] = fmt.Sprint(name, "=", layer)
						removeUnder(name + "/")
					case choice < 5 && len(prefix) < 4:
						entries = append(entries, dir(name, 0o755))
						model[name] = name + "/"
						fill(name + "/")
					}
				}
			}
			fill("")
			random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
			tars = append(tars, tarOf(entries...))
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			wantList(t, listing(t, mountLayers(t, tars...)), slices.Sorted(maps.Values(model))...)
		})
	}
}

func TestAttributes(t *testing.T) {
	const netRaw = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	then := time.Unix(1e9, 0)
	ping, foreign, kept, smuggler := file("ping", "x"), file("foreign", "x"), dir("kept", 0o2555), dir("d", 0o755)
	ping.Mode, ping.ModTime, kept.ModTime = 0o4755, then, then
	ping.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netRaw, "SCHILY.xattr.user.note": "hi"}
	foreign.Mode, foreign.Uid, foreign.Gid = 0o6755, 1000, 1000
	smuggler.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.opaque": "y", "SCHILY.xattr.trusted.overlay.opaque": "y"}
	root := mountLayers(t,
		tarOf(dir("tmp", 0o1777), file("d/old", ""), ping),
		tarOf(dir("./", 0o700), file("tmp/a", ""), file("implied/a", ""), foreign, kept, file("kept/a", ""), smuggler, hardLink("pong", "ping")))

	for name, want := range map[string]fs.FileMode{
		".": fs.ModeDir | 0o755, "tmp": fs.ModeDir | fs.ModeSticky | 0o777, "implied": fs.ModeDir | 0o755,
		"kept": fs.ModeDir | fs.ModeSetgid | 0o555, "ping": fs.ModeSetuid | 0o755, "pong": fs.ModeSetuid | 0o755,
		"foreign": 0o755, "d/old": 0o644,
	} {
		if got := must(os.Stat(path.Join(root, name))).Mode(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
	for _, name := range []string{"ping", "kept"} {
		if got := must(os.Stat(path.Join(root, name))).ModTime(); !got.Equal(then) {
			t.Errorf("%s has time %v, want %v", name, got, then)
		}
	}
	for name, want := range map[string]string{"security.capability": netRaw, "user.note": "hi"} {
		value := make([]byte, 64)
		if got := value[:must(unix.Getxattr(root+"/ping", name, value))]; string(got) != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestMappedIDsAreKept(t *testing.T) {
	ranges := idRanges{{ID: 0, ParentID: 1000, Count: 1}, {ID: 1, ParentID: 100000, Count: 65536}}
	for id, want := range map[int]int{0: 0, 1: 1, 65536: 65536, 65537: 0, -1: 0} {
		if got := ranges.mappedOrRoot(id); got != want {
			t.Errorf("mappedOrRoot(%d) = %d, want %d", id, got, want)
		}
	}
}

func TestManyAndRepeatedLayers(t *testing.T) {
	var tars [][]byte
	for i := range 127 {
		tars = append(tars, tarOf(file("a", fmt.Sprint(i%2))))
	}
	wantList(t, listing(t, mountLayers(t, tars...)), "a=0")
	wantList(t, listing(t, mountLayers(t)))
}

func TestNothingLeavesTheRoot(t *testing.T) {
	outside := t.TempDir()
	secret := filepath.Join(outside, "secret")
	check(t, os.WriteFile(secret, []byte("mine"), 0o600))
	climb := strings.Repeat("../", 20) + outside
	for name, c := range map[string]struct {
		lower, upper []entry
		refused      bool
	}{
		"dot-dot":                 {nil, []entry{file(climb+"/secret", "x")}, false},
		"absolute symlink":        {nil, []entry{symlink("l", outside), file("l/secret", "x")}, false},
		"relative symlink":        {nil, []entry{symlink("l", climb), file("l/new", "x")}, false},
		"file over a symlink":     {nil, []entry{symlink("l", secret), file("l", "x")}, false},
		"dir becomes a symlink":   {nil, []entry{dir("d/secret", 0o777), symlink("d", outside), file("d/new", "x")}, false},
		"whiteout by a symlink":   {nil, []entry{symlink("l", outside), file("l/.wh.secret", "")}, false},
		"whiteout of the parent":  {nil, []entry{file(".wh...", "")}, true},
		"link with dot-dot":       {nil, []entry{hardLink("h", climb+"/secret")}, true},
		"link by a symlink":       {nil, []entry{symlink("l", outside), hardLink("h", "l/secret")}, true},
		"link by a lower symlink": {[]entry{symlink("l", outside)}, []entry{hardLink("h", "l/secret")}, true},
		"link to a symlink":       {nil, []entry{symlink("l", secret), hardLink("h", "l")}, false},
		"symlink loop":            {nil, []entry{symlink("l", "l"), file("l/a", "")}, true},
		"root as a symlink":       {nil, []entry{symlink(".", outside), file("new", "")}, false},
		"lower symlink":           {[]entry{symlink("l", outside)}, []entry{file("l/secret", "x"), file("l/new", "")}, false},
		"lower relative symlink":  {[]entry{symlink("l", climb)}, []entry{file("l/.wh.secret", ""), file("l/new", "")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			err := pullError(t, s, newRegistry(t).push("app:1", imageOf(tarOf(c.lower...), tarOf(c.upper...))))
			if c.refused {
				wantError(t, err, cause.Corrupt, "layer 2 of 2")
				wantEmpty(t, s)
			} else {
				check(t, err)
			}
			wantList(t, listing(t, outside), "secret=mine")
			var stat unix.Stat_t
			if check(t, unix.Stat(secret, &stat)); stat.Nlink != 1 || stat.Mode&0o7777 != 0o600 {
				t.Errorf("the file outside now has %d links and mode %o", stat.Nlink, stat.Mode)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	var huge bytes.Buffer // only the header, so it is refused before any content
	check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 40}))
	for name, c := range map[string]struct {
		tar  []byte
		want string
	}{
		"size":         {huge.Bytes(), "limit of 100000 bytes"},
		"padding":      {append(tarOf(), make([]byte, 200000)...), "limit of 100000 bytes"},
		"entries":      {tarOf(slices.Repeat([]entry{file("a", "")}, 11)...), "limit of 10 entries"},
		"implied dirs": {tarOf(file(strings.Repeat("d/", 11)+"a", "")), "limit of 10 entries"},
		"names":        {tarOf(symlink("a", strings.Repeat("x", 4000))), "limit of 3000 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.limits.bytes, s.limits.entries, s.limits.nameBytes = 100000, 10, 3000
			wantError(t, pullError(t, s, newRegistry(t).push("app:1", imageOf(c.tar))), cause.Invalid, c.want)
			wantEmpty(t, s)
		})
	}
}
