package main

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/client-go/util/cert"
)

// suiteCatalog lists the stand-ins for the images that Kubernetes' Conformance and NodeConformance specs run.
// dir has what "scripts/test conformance" builds: the real programs of those images, and a layer of Debian's
// network tools. The originals are described in Kubernetes' test/images.
func suiteCatalog(dir string, others []standin) ([]standin, error) {
	find := func(ref string) standin {
		return others[slices.IndexFunc(others, func(s standin) bool { return s.refs[0] == ref })]
	}
	// variant is an image under another name, with more layers on top.
	variant := func(of standin, ref string, more ...*layer) standin {
		return standin{[]string{ref}, of.config, slices.Concat(of.layers, more)}
	}
	program := func(path string) *layer { return newLayer().program(path, filepath.Join(dir, filepath.Base(path))) }

	debian, err := tarball.LayerFromFile(filepath.Join(dir, "tools.tar.gz"))
	if err != nil {
		return nil, err
	}
	busybox, nginx := variant(find("library/busybox:latest"), e2e+"busybox:1.37.0-2"), find(e2e+"nginx:1.14-2")
	tools := variant(busybox, e2e+"glibc-dns-testing:2.1.1", &layer{sealed: debian}, newLayer().
		symlink("usr/bin/nc", "/bin/nc.openbsd").
		file("etc/nsswitch.conf", 0o644, []byte("hosts: files dns\n")))

	own, err := agnhostFiles(program("agnhost"), find("pause:3.10.2"))
	if err != nil {
		return nil, err
	}
	agnhost := variant(tools, e2e+"agnhost:2.66.1", own)
	agnhost.config = v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}
	animal := func(name string) standin {
		data := fmt.Appendf(nil, `{"image": "%s.jpg"}`, name)
		s := variant(agnhost, e2e+name+":1.8", newLayer().file("data.json", 0o644, data))
		s.config.Cmd = []string{"test-webserver"}
		return s
	}
	nonroot := variant(busybox, e2e+"nonroot:1.5")
	nonroot.config.User = "1234"
	apiServer := variant(busybox, e2e+"sample-apiserver:1.29.2", program("sample-apiserver"))
	apiServer.config = v1.Config{Entrypoint: []string{"/sample-apiserver"}}

	return []standin{
		busybox, tools, agnhost, animal("kitten"), animal("nautilus"), nonroot, apiServer,
		variant(agnhost, e2e+"agnhost:2.55"),
		variant(busybox, "etcd:3.7.0-0", program("usr/local/bin/etcd")),
		variant(find(e2e+"nonewprivs:1.3"), e2e+"nonewprivs:1.4"),
		variant(nginx, e2e+"nginx:1.27.0-2"),
		variant(nginx, e2e+"nginx:1.28.0-2"),
		variant(nginx, "library/nginx:latest"),
	}, nil
}

// agnhostFiles adds what the original has besides the program and the network tools.
func agnhostFiles(l *layer, pause standin) (*layer, error) {
	const member = "user-defined-in-image"
	l.symlink("agnhost-2", "agnhost").dir("uploads", 0o755).
		file("etc/os-release", 0o644, []byte(`NAME="Alpine Linux"`+"\n"+`VARIANT="a stand-in, of busybox and Debian"`+"\n")).
		file("etc/passwd", 0o644, []byte(passwd+member+":x:1000:1000::/home:/bin/sh\n")).
		file("etc/group", 0o644, []byte(group+member+":x:1000:\ngroup-defined-in-image:x:50000:"+member+"\n"))
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return nil, err
	}
	l.file("localhost.crt", 0o644, certificate).file("localhost.key", 0o644, key)
	return l, addRegistry(l, "var/registry/pause", "testing", pause)
}

// addRegistry stores an image as "agnhost fake-registry-server" looks for it.
func addRegistry(l *layer, dir, tag string, s standin) error {
	store := func(kind string, data []byte) v1.Hash {
		digest, _, _ := v1.SHA256(bytes.NewReader(data)) // reading memory cannot fail
		l.file(path.Join(dir, kind, digest.Algorithm, digest.Hex[:2], digest.Hex, "data"), 0o644, data)
		return digest
	}
	image, err := s.image()
	if err != nil {
		return err
	}
	manifest, err := image.RawManifest()
	if err != nil {
		return err
	}
	config, err := image.RawConfigFile()
	if err != nil {
		return err
	}
	store("blobs", config)
	for _, part := range s.layers {
		store("blobs", part.buf.Bytes())
	}
	digest := store("manifests", manifest)
	l.file(path.Join(dir, "manifests", tag), 0o644, []byte(digest.String()))
	return nil
}
