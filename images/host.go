package images

import (
	"archive/tar"
	"bytes"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"crib/internal/cause"
)

const builtInDomain = "crib.internal"

// HostImage names the built-in image, which shows the host's programs and needs no registry.
const HostImage = builtInDomain + "/host"

// programDirs are symbolic links into /usr on most hosts, and real directories on the rest.
var programDirs = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// sharedPaths are bind-mounted from the host: /usr, and the public files that its programs need on any distribution.
var sharedPaths = []string{
	"/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/services", "/etc/protocols", "/etc/terminfo",
	"/etc/mime.types", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
	"/etc/ca-certificates/extracted", "/etc/crypto-policies",
	"/etc/pki/ca-trust/extracted", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/var/lib/ca-certificates",
	// On NixOS and Guix, programs and public files are links into a store. The current system's are in one profile.
	"/nix/store", "/gnu/store", "/etc/static", "/run/current-system",
}

// profileDirs are on PATH if the host has them: those of NixOS and of Guix.
var profileDirs = []string{
	"/run/current-system/sw/bin", "/run/current-system/profile/bin", "/run/current-system/profile/sbin",
}

var usualPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

var hostImageFiles = []struct{ name, content string }{
	{"/etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"},
	{"/etc/group", "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n"},
	{"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
	{"/etc/os-release", "ID=crib\nNAME=crib\nPRETTY_NAME=\"crib's built-in image\"\n"},
}

func (s *Store) pullBuiltIn(ctx context.Context, named reference.Named) (Image, error) {
	if named.String() != HostImage+":latest" {
		return Image{}, cause.NotFound.Errorf("not found: the only built-in image is %s", HostImage)
	}
	archive, hostPaths, err := HostLayer()
	if err != nil {
		return Image{}, err
	}
	layer := layerFrom(archive)
	config, err := ConfigFile(HostConfig(), []v1.Hash{layer.diffID})
	if err != nil {
		return Image{}, err
	}
	p, err := newPlan(config, []layerPlan{layer})
	if err != nil {
		return Image{}, err
	}
	p.image.Tags, p.image.HostPaths = []string{named.String()}, hostPaths
	return s.installOne(ctx, p, nil)
}

// HostConfig returns the built-in image's config.
func HostConfig() v1.Config {
	path := slices.Concat(usualPath, existingPaths(profileDirs))
	return v1.Config{Cmd: []string{"/bin/sh"}, Env: []string{"PATH=" + strings.Join(path, ":")}}
}

// HostLayer returns the built-in image's one layer, which has a mount point for each host path.
func HostLayer() (layer []byte, hostPaths []string, err error) {
	headers := []tar.Header{
		{Typeflag: tar.TypeDir, Name: "/root", Mode: 0o700},
		{Typeflag: tar.TypeDir, Name: "/tmp", Mode: 0o1777},
		{Typeflag: tar.TypeDir, Name: "/var/tmp", Mode: 0o1777},
		{Typeflag: tar.TypeSymlink, Name: "/var/run", Linkname: "../run"},
	}
	for _, dir := range []string{"/dev", "/home", "/mnt", "/proc", "/run", "/sys", "/var/log"} {
		headers = append(headers, tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755})
	}
	for _, path := range slices.Concat(sharedPaths, programDirs) {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if target, err := os.Readlink(path); err == nil && slices.Contains(programDirs, path) {
			headers = append(headers, tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target})
			continue
		}
		hostPaths = append(hostPaths, path)
		if info.IsDir() {
			headers = append(headers, tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: 0o755})
		} else {
			headers = append(headers, tar.Header{Name: path, Mode: 0o644})
		}
	}

	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, header := range headers {
		if err := archive.WriteHeader(&header); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range hostImageFiles {
		if err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: 0o644, Size: int64(len(file.content))}); err != nil {
			return nil, nil, err
		}
		if _, err := archive.Write([]byte(file.content)); err != nil {
			return nil, nil, err
		}
	}
	err = archive.Close()
	return buffer.Bytes(), hostPaths, err
}

func existingPaths(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
