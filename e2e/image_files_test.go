//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

type layerFile struct {
	tar.Header
	data []byte
}

func layerTar(t testing.TB, files ...layerFile) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range files {
		file.Size = int64(len(file.data))
		check(t, w.WriteHeader(&file.Header))
		must(w.Write(file.data))(t)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// withFiles returns busybox with one more layer, which is not compressed.
func withFiles(t testing.TB, files ...layerFile) v1.Image {
	return must(mutate.AppendLayers(derive(t), static.NewLayer(layerTar(t, files...), types.OCIUncompressedLayer)))(t)
}

func TestImageOwnersAndModes(t *testing.T) {
	s := up(t)
	ref := push(t, derive(t, []tar.Header{
		{Name: "owned", Uid: 33, Gid: 34, Mode: 0o4750},
		{Name: "far", Uid: 2_000_000, Gid: 2_000_000, Mode: 0o6755},
		{Name: "disk", Typeflag: tar.TypeBlock, Devmajor: 8},
		{Name: "sealed/", Typeflag: tar.TypeDir, Mode: 0o555},
		{Name: "sealed/first"},
	}, []tar.Header{{Name: "sealed/second"}}))
	s.crib("image", "pull", ref).ok()
	id := s.startImage(ref)
	owned := "33:34 4750"
	if *singleID {
		owned = "0:0 750"
	}
	equal(t, "an owner", s.sh(id, "stat -c '%u:%g %a' /owned"), owned)
	equal(t, "an owner outside the map", s.sh(id, "stat -c '%u:%g %a' /far"), "0:0 755")
	equal(t, "a read-only directory", s.sh(id, "stat -c %a /sealed; ls /sealed"), "555\nfirst\nsecond")
	s.shFails(id, "ls /disk", "No such file")
	contains(t, s.crib("logs").ok(), "outside the id map", "device nodes were skipped")
	s.crictl("rmp", "-af").ok()
	s.crictl("rmi", ref, busybox).ok()
	equal(t, "layers left", len(must(os.ReadDir(filepath.Join(s.status().DataDir, "images/layers")))(t)), 0)
}

func TestImagePrivilegedPrograms(t *testing.T) {
	s := up(t)
	// Busybox would drop a setuid bit's privileges, so the program is the workload.
	program := must(os.ReadFile(filepath.Join(binDir, "workload")))(t)
	const netRaw = "\x01\x00\x00\x02" + "\x00\x20\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" // cap_net_raw=ep
	ref := push(t, withFiles(t,
		layerFile{tar.Header{Name: "setuid", Mode: 0o4755}, program},
		layerFile{tar.Header{Name: "capable", Mode: 0o755, PAXRecords: map[string]string{"SCHILY.xattr.security.capability": netRaw}}, program},
	))
	s.pull(ref)
	serving := func(program string) *cri.ContainerConfig {
		config := containerConfig("exec " + program + " serve :8080")
		config.Image.Image = ref
		return config
	}
	if *singleID {
		// Root has nothing to gain. But the kernel refuses a program whose capabilities it cannot grant.
		config := serving("/capable")
		config.Linux.SecurityContext.Capabilities = &cri.Capability{DropCapabilities: []string{"NET_RAW"}}
		s.awaitLog(s.start(config), "not permitted")
		equal(t, "mode", s.sh(s.startImage(ref), "stat -c %a /setuid"), "4755")
		return
	}
	statusOf := func(program string) string {
		config := serving(program)
		config.Linux.SecurityContext.RunAsUser = &cri.Int64Value{Value: 33}
		id := s.start(config)
		s.awaitLog(id, "listening")
		return s.sh(id, "cat /proc/1/status")
	}
	contains(t, statusOf("/setuid"), "Uid:\t33\t0\t0\t0")
	contains(t, statusOf("/capable"), "Uid:\t33\t33\t33\t33", "CapEff:\t0000000000002000")
}

func TestImageOfHundredLayers(t *testing.T) {
	s := up(t)
	image, encoder := derive(t), must(zstd.NewWriter(nil))(t)
	for i := range 100 {
		number := fmt.Append(nil, i)
		blob := encoder.EncodeAll(layerTar(t, layerFile{tar.Header{Name: "top"}, number}, layerFile{tar.Header{Name: fmt.Sprint("all/", i)}, nil}), nil)
		layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(blob)), nil },
			tarball.WithMediaType(types.OCILayerZStd)))(t)
		image = must(mutate.AppendLayers(image, layer))(t)
	}
	ref := push(t, image)
	startOnTerminal(t, s.command("crib", "image", "pull", ref)).ok() // more bars than rows
	equal(t, "files", s.crib("run", "--rm", ref, "sh", "-c", "ls /all | wc -l; cat /top").ok(), "100\n99")
}

func TestImageLinksStayInside(t *testing.T) {
	s := up(t)
	accounts := s.write("outside/passwd", "root:x:0:0::/from-outside:/bin/sh\n")
	outside := filepath.Dir(accounts)
	link := func(name, target string) layerFile {
		return layerFile{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
	}
	climb := strings.Repeat("../", 20)
	ref := push(t, withFiles(t,
		layerFile{tar.Header{Name: accounts[1:], Mode: 0o644}, []byte("root:x:0:0::/from-inside:/bin/sh\n")},
		link("etc/passwd", climb+accounts), link("etc/resolv.conf", outside+"/resolv.conf"),
		link("absolute", outside), link("relative", climb+outside), link("dangling", outside+"/made"),
	))
	s.pull(ref)
	config := containerConfig(idle)
	config.Image.Image, config.WorkingDir = ref, "/absolute/cwd"
	for _, target := range []string{"/absolute/a", "/relative/b", "/dangling"} {
		config.Mounts = append(config.Mounts, &cri.Mount{HostPath: s.write("volume", "x"), ContainerPath: target})
	}
	id := s.start(config)
	equal(t, "the home from /etc/passwd", s.sh(id, "echo $HOME"), "/from-inside")
	equal(t, "mounts", s.sh(id, "cd "+outside+"; cat a b made; test -f resolv.conf"), "xxx")
	equal(t, "the folder outside", start(t, exec.Command("ls", "-A", outside)).ok(), "passwd")
}
