//go:build e2e

package e2e

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// frontRegistry returns the host of a registry that passes on the requests that admit allows.
func frontRegistry(t testing.TB, admit func(http.ResponseWriter, *http.Request) bool) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.Listener.Addr().String()
}

func TestImagePull(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "TERM=xterm")
	image, ref := derive(t), registry+"/library/busybox"
	id, layer := must(image.ConfigName())(t).String(), must(image.Manifest())(t).Layers[0].Digest.Hex[:12]
	first := s.crib("image", "pull", ref)
	equal(t, "stdout", first.ok(), id+" "+ref+":latest")
	equal(t, "stderr", first.stderr.String(), "crib: started sandbox \"default\"; \"crib down\" stops it\n")

	stream := must(s.StreamImages(s.ctx, &cri.StreamImagesRequest{}))(t)
	equal(t, "streamed", must(stream.Recv())(t).GetImages()[0].GetId(), id)
	equal(t, "the stream ends", errors.Is(errorOf(stream.Recv()), io.EOF), true)

	full := layer + " [" + strings.Repeat("=", 38) + "]"
	contains(t, startOnTerminal(t, s.command("crib", "image", "pull", ref)).ok(), full, id) // of a layer that is here already
	for _, args := range [][]string{{"image", "pull", ref}, {"run", "--rm", ref, "true"}} {
		s.crictl("rmi", ref).ok()
		contains(t, startOnTerminal(t, s.command("crib", args...)).ok(), full)
	}
	s.crib("image", "pull", registry+"/absent").fails(1, "crib: pull "+registry+"/absent")
	s.crib("image", "pull", "").fails(1, "name")
	s.crib("image", "pull").fails(2, "--help")
	s.crib("image", "push").fails(2, "push")
}

func TestImagePullEndsEarly(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "TERM=xterm")
	layer := must(derive(t).Manifest())(t).Layers[0].Digest.Hex
	var requests output
	ref := frontRegistry(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, layer) {
			return true
		}
		fmt.Fprint(&requests, "asked ")
		<-r.Context().Done()
		fmt.Fprint(&requests, "left ")
		return false
	}) + "/library/busybox"

	p := startOnTerminal(t, s.command("crib", "image", "pull", ref))
	p.stdout.await(t, layer[:12]+" [---")
	requests.await(t, "asked ")
	p.typeIn("\x03")
	within(t, testTimeout/2, "the download to end before it times out", func() bool { return strings.Contains(requests.String(), "left ") })

	p = s.crib("image", "pull", ref)
	requests.await(t, "left asked ")
	check(t, syscall.Kill(s.status().PIDs.Server, syscall.SIGKILL))
	p.fails(1, "server ended before it was done")
}

func TestImageCredentials(t *testing.T) {
	s := newSandbox(t)
	host := frontRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user == "me" && password == "secret" {
			return true
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	})
	ref := host + "/library/busybox"
	helper := s.write("bin/docker-credential-test", "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"me\", \"Secret\": \"secret\"}'\n")
	check(t, os.Chmod(helper, 0o755))
	s.env = append(s.env, "DOCKER_CONFIG="+filepath.Join(s.dir, "docker"), "PATH="+filepath.Dir(helper)+":"+os.Getenv("PATH"))
	pullWith := func(password string) error {
		return errorOf(s.PullImage(s.ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: ref}, Auth: &cri.AuthConfig{Username: "me", Password: password}}))
	}
	s.crib("image", "pull", ref).fails(1, host, "401")
	check(t, pullWith("secret"))

	s.write("docker/config.json", fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, host))
	s.crib("image", "pull", ref).ok()
	s.pull(ref)
	wantCode(t, pullWith("wrong"), codes.PermissionDenied) // the request's come first
}

func TestImageLoad(t *testing.T) {
	s := newSandbox(t)
	const tag = "docker.io/library/app:dev"
	image := withFiles(t, layerFile{tar.Header{Name: "note"}, []byte("loaded")})
	check(t, tarball.WriteToFile(filepath.Join(s.dir, "app.tar"), must(name.NewTag("app:dev"))(t), image))
	folder := must(layout.Write(filepath.Join(s.dir, "oci"), empty.Index))(t)
	check(t, folder.AppendImage(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	bash := func(script string) *process { return start(t, s.command("bash", "-o", "pipefail", "-c", script)) }

	s.crib("image", "load", "absent.tar").fails(1, "absent.tar", "no such file")
	onTerminal := startOnTerminal(t, s.command("crib", "image", "load"))
	equal(t, "exit code on a terminal", onTerminal.code(), 2)
	s.crib("status").fails(3) // neither started it

	for _, script := range []string{
		"gzip -1 <app.tar | crib image load", "crib image load app.tar", "crib image load - <app.tar", "crib image load /dev/stdin <app.tar",
		"crib image load <(tar -cC oci .)", "cd oci; crib image load .", "crib image load /dev/fd/5 5<oci", "crib shell -- crib image load oci",
	} {
		equal(t, script, bash(script).ok(), must(image.ConfigName())(t).String()+" "+tag)
		equal(t, "its file", s.crib("run", "--rm", "app:dev", "cat", "/note").ok(), "loaded")
		s.crictl("rmi", tag).ok()
	}
	bash("head -c 100000 app.tar | crib image load").fails(1, "load images")
	bash("yes | crib image load; exit ${PIPESTATUS[1]}").fails(1, "load images")
	s.crib("image", "load", "run").fails(1, "neither manifest.json nor index.json")
	s.write("dir/version", "Directory Transport Version: 1.1\n")
	s.crib("image", "load", "dir").fails(1, "docker-dir format is not supported")

	// A load that is killed leaves nothing, though its input stays open.
	cmd := s.command("crib", "image", "load")
	input := must(cmd.StdinPipe())(t)
	p := start(t, cmd)
	must(input.Write(must(os.ReadFile(filepath.Join(s.dir, "app.tar")))(t)[:500_000]))(t)
	check(t, p.Process.Kill())
	tmp := filepath.Join(s.status().DataDir, "images/tmp")
	eventually(t, "the copy to go", func() bool { return len(must(os.ReadDir(tmp))(t)) == 0 })
	equal(t, "bytes", s.imageBytes(), 0)
}

func TestImageMemory(t *testing.T) {
	s := up(t)
	peakAfter := func(megabytes int) (kilobytes int) {
		s.pull(push(t, withFiles(t, layerFile{tar.Header{Name: "big"}, make([]byte, megabytes<<20)})))
		_, line, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.status().PIDs.Server)))(t)), "VmHWM:")
		must(fmt.Sscan(line, &kilobytes))(t)
		return kilobytes
	}
	if small, large := peakAfter(5), peakAfter(100); large > small+30<<10 {
		t.Errorf("the server's peak grew from %d kB to %d kB", small, large)
	}
}
