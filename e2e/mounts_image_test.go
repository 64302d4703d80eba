//go:build e2e

package e2e

import (
	"archive/tar"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func declaring(t *testing.T, image v1.Image, volumes ...string) v1.Image {
	config := must(image.ConfigFile())(t).Config
	config.Volumes = map[string]struct{}{}
	for _, path := range volumes {
		config.Volumes[path] = struct{}{}
	}
	return must(mutate.Config(image, config))(t)
}

func TestMountDeclaredVolumes(t *testing.T) {
	s := up(t)
	image := withFiles(t,
		layerFile{Header: tar.Header{Name: "data/", Typeflag: tar.TypeDir, Mode: 0o2750, Uid: 999, Gid: 998}},
		layerFile{tar.Header{Name: "data/seed", Mode: 0o640, Uid: 999, Gid: 998}, []byte("seed")},
		layerFile{Header: tar.Header{Name: "data/same", Typeflag: tar.TypeLink, Linkname: "data/seed", Mode: 0o640, Uid: 999, Gid: 998}},
		layerFile{Header: tar.Header{Name: "alias", Typeflag: tar.TypeSymlink, Linkname: "/real"}},
		layerFile{tar.Header{Name: "real/file", Mode: 0o644}, []byte("real")},
	)
	config := withMounts(&cri.Mount{HostPath: s.folder("given"), ContainerPath: "/replaced"})
	config.Image.Image = s.pull(push(t, declaring(t, image, "/data", "/data/", "absent", "/alias", "/replaced/", "/")))
	config.Linux.SecurityContext.ReadonlyRootfs = true
	owner := "999:998"
	if *singleID {
		owner = "0:0"
	}
	id := s.start(config)
	equal(t, "files", s.sh(id, "cat /data/seed /alias/file /replaced/name"), "seedrealgiven")
	equal(t, "owners", s.sh(id, "stat -c %u:%g /data /data/seed"), owner+"\n"+owner)
	equal(t, "a mode and a hard link", s.sh(id, "stat -c '%a %h' /data/seed"), "640 2")
	s.sh(id, "echo changed >/data/seed && touch /absent/new /real/new")
	s.shFails(id, "touch /new", "Read-only")
	equal(t, "another container's copy", s.sh(s.start(config), "cat /data/seed"), "seed")
	equal(t, "mounts in the status", len(s.containerStatus(id).GetMounts()), 1)

	config.Image.Image = s.pull(push(t, declaring(t, image, "/data", "/real/file")))
	wantCode(t, errorOf(s.tryCreate(s.runPod(podConfig()), config)), codes.InvalidArgument, `VOLUME "/real/file"`, "a file there")
	s.crictl("rmp", "-af").ok()
	s.assertNoPods()
}

func TestMountedAccounts(t *testing.T) {
	s := up(t)
	image := s.pull(push(t, withFiles(t,
		layerFile{Header: tar.Header{Name: "etc/passwd", Typeflag: tar.TypeSymlink, Linkname: "../accounts/passwd"}},
		layerFile{tar.Header{Name: "accounts/passwd", Mode: 0o644}, []byte("root:x:0:0::/image:/bin/sh\n")},
		layerFile{tar.Header{Name: "etc/group", Mode: 0o644}, []byte("root:x:7:root\nstaff:x:8:root\n")},
		layerFile{Header: tar.Header{Name: "./", Typeflag: tar.TypeDir, Mode: 0o700, Uid: 1000, Gid: 1000}},
	)))
	passwd := s.write("map/..2026/passwd", "root:x:0:9::/mounted:/bin/sh\n")
	check(t, os.Symlink("..2026", filepath.Join(s.dir, "map/..data"))) // as a kubelet lays out a ConfigMap
	check(t, os.Symlink("..data/passwd", filepath.Join(s.dir, "map/passwd")))
	groups := "0 8"
	if *singleID {
		groups = "0"
	}
	for name, test := range map[string]struct {
		mount *cri.Mount
		home  string
	}{
		"no volume":         {&cri.Mount{Image: &cri.ImageSpec{Image: image}, ContainerPath: "/volume", Readonly: true}, "/image"},
		"on the link":       {&cri.Mount{HostPath: passwd, ContainerPath: "/etc/passwd"}, "/mounted"},
		"on its target":     {&cri.Mount{HostPath: s.dir + "/map", ContainerPath: "/accounts"}, "/mounted"},
		"on /etc":           {&cri.Mount{HostPath: s.dir + "/map", ContainerPath: "/etc"}, "/mounted"},
		"one that hides it": {&cri.Mount{HostPath: s.folder("other"), ContainerPath: "/accounts"}, "/"},
		"an endless one":    {&cri.Mount{HostPath: "/dev/zero", ContainerPath: "/etc/passwd"}, "/"},
	} {
		config := withMounts(test.mount)
		config.Image.Image = image
		config.Linux.SecurityContext.RunAsUsername, config.Linux.SecurityContext.RunAsUser = "root", &cri.Int64Value{Value: 5}
		id := s.start(config)
		equal(t, name+": HOME", s.sh(id, "echo $HOME"), test.home)
		equal(t, name+": ids come from the image", s.sh(id, "awk '/^[UG]id/ { print $2 }' /proc/1/status"), "0\n0")
		equal(t, name+": the root", s.sh(id, "stat -c '%u:%g %a' /"), "0:0 755")
		if test.mount.GetImage() != nil {
			equal(t, "groups", s.sh(id, "id -G"), groups)
			equal(t, "an image volume's root", s.sh(id, "stat -c '%u:%g %a' /volume"), "0:0 755")
		}
	}
}
