package images

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

func findError(s *Store, ref string) error {
	_, err := s.Find(ref)
	return err
}

func TestFindByEveryName(t *testing.T) {
	r, s, d := newRegistry(t), newStore(t), imageOf(tarOf())
	pull(t, s, r.push("app:1", d))
	image := pull(t, s, r.push("other:latest", d))
	wantList(t, image.Tags, r.host+"/app:1", r.host+"/other:latest")
	s = must(Open(Options{Dir: s.dir}))
	for _, ref := range slices.Concat(image.Tags, image.Digests, []string{r.host + "/other", image.ID, image.ID[:12], image.ID[7:], image.ID[7:10]}) {
		if got, err := s.Find(ref); !reflect.DeepEqual(got, image) || got.Config.User != "app" {
			t.Errorf("Find(%q) = %+v, %v", ref, got, err)
		}
	}
	wantError(t, findError(s, ""), cause.Invalid, "image name")
	check(t, s.Remove(image.Tags[0]))
	check(t, s.Remove(image.ID))
	wantError(t, findError(s, image.Tags[1]), cause.NotFound, "other")
	wantEmpty(t, s)
}

func TestAmbiguousPrefix(t *testing.T) {
	_, err := index{Images: []imageRecord{{ID: "sha256:ab1"}, {ID: "sha256:ab2"}}}.lookup("ab")
	wantError(t, err, cause.Invalid, "2 images")
}

func TestTagMoves(t *testing.T) {
	r, s := newRegistry(t), newStore(t)
	old := pull(t, s, r.push("app:1", imageOf(tarOf())))
	newer := pull(t, s, r.push("app:1", imageOf(tarOf(file("a", "")))))
	wantList(t, []string{must(s.Find(r.host + "/app:1")).ID}, newer.ID)
	wantList(t, must(s.Find(old.Digests[0])).Tags)
}

func TestLayersLiveAsLongAsTheirUsers(t *testing.T) {
	r, s, base := newRegistry(t), newStore(t), tarOf(file("base", "1"))
	used := pull(t, s, r.push("app:1", imageOf(base, tarOf(file("a", "1")))))
	other := pull(t, s, r.push("app:2", imageOf(base, tarOf(file("b", "1")))))
	if got, want := s.Usage(), (Usage{s.dir, 6 * blockSize, 6}); got != want {
		t.Errorf("usage is %v, want %v", got, want)
	}
	must(s.Acquire(used.ID))
	check(t, s.Remove(used.ID))
	check(t, s.Remove(other.ID))

	s = must(Open(Options{Dir: s.dir, InUse: [][]string{used.Layers, used.Layers}}))
	s.Release(used.Layers)
	t.Run("still whole", func(t *testing.T) { wantList(t, listing(t, mount(t, s, used)), "a=1", "base=1") })
	s.Release(used.Layers)
	wantEmpty(t, s)
}

func TestChurn(t *testing.T) {
	r, s, base := newRegistry(t), newStore(t), tarOf(file("base", "1"))
	var workers sync.WaitGroup
	for i := range 4 {
		ref := r.push(fmt.Sprint("app:", i%2), imageOf(base, tarOf(hardLink(fmt.Sprint(i%2), "base"))))
		workers.Go(func() {
			for range 10 {
				must(s.Pull(t.Context(), ref, Credentials{}, nil))
				image, _ := s.Acquire(ref) // another worker may have removed it
				must(0, s.Remove(ref))
				for _, layer := range image.Layers {
					if _, err := os.Stat(s.LayerDir(layer)); err != nil {
						t.Error(err)
					}
				}
				s.Release(image.Layers)
			}
		})
	}
	workers.Wait()
	wantEmpty(t, s)
}

func TestChangedIDMap(t *testing.T) {
	s, ref := newStore(t), newRegistry(t).push("app:1", imageOf(tarOf()))
	s.ids.uids = append(s.ids.uids, idRanges{{ID: 1, ParentID: 100000, Count: 65536}}...)
	old := pull(t, s, ref)

	s = must(Open(Options{Dir: s.dir}))
	wantError(t, findError(s, ref), cause.NotFound, "other subordinate ids")
	if len(s.List()) != 0 {
		t.Error("the image is listed")
	}
	if again := pull(t, s, ref); again.Layers[0] == old.Layers[0] || len(s.index.Layers) != 1 {
		t.Errorf("the old layer was used or kept: %v", s.index.Layers)
	}
}

func TestNewerIndexIsRefused(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, indexPath(dir), `{"images":7,"version":2}`)
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "use a newer crib") {
		t.Errorf("got %v", err)
	}
}

// The test runs itself as a process that pulls and removes until it is killed.
func TestKilledAtAnyMoment(t *testing.T) {
	if ref := os.Getenv("CRIB_TEST_CHURN_IMAGE"); ref != "" {
		s := must(Open(Options{Dir: os.Getenv("CRIB_TEST_CHURN_STORE")}))
		for fmt.Println("started"); ; {
			check(t, s.Remove(pull(t, s, ref).ID))
		}
	}
	r, s, base := newRegistry(t), newStore(t), tarOf(file("base", "1"))
	kept := pull(t, s, r.push("kept:1", imageOf(base)))
	ref := r.push("app:1", imageOf(base, tarOf(file("a", "1"), file("b", "1")), tarOf(file(".wh.a", ""), file("c", "1"))))
	random := rand.New(rand.NewPCG(1, 0))
	for i := range 20 {
		child := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CRIB_TEST_CHURN_IMAGE="+ref, "CRIB_TEST_CHURN_STORE="+s.dir)
		output := bufio.NewReader(must(child.StdoutPipe()))
		check(t, child.Start())
		must(output.ReadString('\n'))
		time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
		check(t, child.Process.Kill())
		if err := child.Wait(); child.ProcessState.ExitCode() != -1 {
			t.Fatalf("the child ended by itself: %v", err)
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			s = must(Open(Options{Dir: s.dir}))
			wantList(t, listing(t, mount(t, s, must(s.Find(kept.ID)))), "base=1")
			image, err := s.Find(ref)
			if err != nil {
				wantList(t, must(readDirNames(filepath.Join(s.dir, layersDir))), kept.Layers...)
				image = pull(t, s, ref)
			}
			wantList(t, listing(t, mount(t, s, image)), "b=1", "base=1", "c=1")
		})
		check(t, s.Remove(ref))
	}
	for deadline := time.Now().Add(30 * time.Second); len(must(readDirNames(filepath.Join(s.dir, tmpDir)))) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("tmp was never cleared")
		}
	}
}

func TestHostImage(t *testing.T) {
	s := newStore(t)
	wantError(t, findError(s, HostImage), cause.NotFound, HostImage)
	wantError(t, pullError(t, s, HostImage+":2"), cause.NotFound, "only built-in image")
	image := pull(t, s, HostImage)
	wantList(t, []string{pull(t, s, HostImage+":latest").ID}, image.ID)

	t.Run("runs the host's tools", func(t *testing.T) {
		root := mount(t, s, image)
		for _, path := range image.HostPaths {
			check(t, unix.Mount(path, root+path, "", unix.MS_BIND|unix.MS_REC, ""))
			t.Cleanup(func() { check(t, unix.Unmount(root+path, unix.MNT_DETACH)) })
		}
		shell := exec.Command(image.Config.Cmd[0], "-c", "id -un; stat -c %a /tmp; awk 'BEGIN { print 6 * 7 }'")
		shell.Env, shell.Dir, shell.SysProcAttr = image.Config.Env, "/", &syscall.SysProcAttr{Chroot: root}
		wantList(t, strings.Fields(string(must(shell.CombinedOutput()))), "root", "1777", "42")
	})
	check(t, s.Remove(HostImage))
	wantEmpty(t, s)
}
