//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// derive returns busybox with more layers, whose files are all empty.
func derive(t testing.TB, layers ...[]tar.Header) v1.Image {
	image := must(remote.Image(must(name.ParseReference(registry + "/library/busybox"))(t)))(t)
	for _, entries := range layers {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, entry := range entries {
			check(t, w.WriteHeader(&entry))
		}
		check(t, w.Close())
		layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }))(t)
		image = must(mutate.AppendLayers(image, layer))(t)
	}
	return image
}

// push returns the image's name in the registry.
func push(t testing.TB, image v1.Image) string {
	ref := registry + "/e2e/" + strings.ToLower(t.Name())
	check(t, remote.Write(must(name.ParseReference(ref))(t), image))
	return ref
}

func (s *sandbox) startImage(image string) string {
	s.t.Helper()
	config := containerConfig(idle)
	config.Image.Image, config.Mounts = image, nil
	return s.start(config)
}

func (s *sandbox) imageBytes() uint64 {
	return must(s.ImageFsInfo(s.ctx, &cri.ImageFsInfoRequest{}))(s.t).GetImageFilesystems()[0].GetUsedBytes().GetValue()
}

func TestImages(t *testing.T) {
	s := up(t)
	alone := s.imageBytes()
	base := must(s.ImageStatus(s.ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: busybox}}))(t).GetImage()
	equal(t, "tags", strings.Join(base.GetRepoTags(), " "), "docker.io/library/busybox:latest")
	equal(t, "id by digest", s.pull(base.GetRepoDigests()[0]), base.GetId())

	ref := push(t, derive(t, []tar.Header{{Name: "etc/.wh.group"}, {Name: "var/.wh..wh..opq"}, {Name: "var/only"}}))
	s.pull(ref)
	equal(t, "busybox's layer is stored once", s.imageBytes() < alone*3/2, true)
	id := s.startImage(ref)
	equal(t, "whiteouts", s.sh(id, "ls /var; test ! -e /etc/group"), "only")

	s.crictl("rmi", ref, busybox).ok()
	equal(t, "images", s.crictl("images", "-q").ok(), "")
	equal(t, "a removed image's files, in use", s.sh(id, "head -c4 /etc/passwd"), "root")
	s.crictl("rmp", "-af").ok()
	equal(t, "bytes once unused", s.imageBytes(), 0)

	pull := func(ref string) error {
		return errorOf(s.PullImage(s.ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: ref}}))
	}
	wantCode(t, pull(registry+"/absent"), codes.NotFound, "absent")
	wantCode(t, pull("Not An Image"), codes.InvalidArgument, "Not An Image")
}

func TestHostImage(t *testing.T) {
	s := newSandbox(t)
	s.crib("up").ok()
	s.crictl("pull", "crib.internal/host").ok()
	id := s.startImage("crib.internal/host")
	equal(t, "tools", s.sh(id, "echo a b | awk '{print $2}'; whoami; bash -c 'echo ok'"), "b\nroot\nok")
	s.shFails(id, "touch /usr/new", "Read-only")
}
