package ocispec

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/internal/usertext"
	"crib/sandbox/container/seccomp"
)

// setSeccomp must run after setCapabilities, since a profile's rules may depend on the capabilities.
func (b *builder) setSeccomp() (err error) {
	profile := b.security.GetSeccomp()
	if profile == nil {
		//nolint:staticcheck // deprecated, but critest uses it
		profile, err = legacyProfile(b.security.GetSeccompProfilePath())
		if err != nil {
			return err
		}
	}
	path := profile.GetLocalhostRef()
	switch kind := profile.GetProfileType(); {
	case b.security.GetPrivileged():
	case kind == cri.SecurityProfile_Localhost:
		b.spec.Linux.Seccomp, err = b.loadProfile(strings.TrimPrefix(path, "localhost/"))
		if err != nil {
			return cause.Invalid.Errorf("seccomp profile %q: %w", path, err)
		}
	case path != "":
		return cause.Invalid.Errorf("seccomp: localhost_ref %q needs the profile_type Localhost", path)
	case kind != cri.SecurityProfile_Unconfined:
		b.spec.Linux.Seccomp, err = moby.GetDefaultProfile(b.spec)
	}
	return err
}

func legacyProfile(name string) (*cri.SecurityProfile, error) {
	path, local := strings.CutPrefix(name, "localhost/")
	switch {
	case name == "" || name == "unconfined":
		return &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Unconfined}, nil
	case name == "runtime/default" || name == "docker/default":
		return &cri.SecurityProfile{ProfileType: cri.SecurityProfile_RuntimeDefault}, nil
	case local:
		return &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Localhost, LocalhostRef: path}, nil
	}
	return nil, cause.Invalid.Errorf("seccomp_profile_path %q is not unconfined, runtime/default or localhost/PATH", name)
}

// loadProfile reads the OCI format, or Docker's, which extends it.
func (b *builder) loadProfile(path string) (*specs.LinuxSeccomp, error) {
	if !filepath.IsAbs(path) {
		return nil, errors.New("the path is not absolute")
	}
	text, err := usertext.ReadFile(path)
	if err != nil {
		return nil, err
	}
	profile, err := moby.LoadProfile(string(text), b.spec)
	if err != nil {
		return nil, err
	}
	if profile == nil {
		return nil, errors.New("it has no defaultAction")
	}
	if _, err := seccomp.Compile(profile); err != nil {
		return nil, err
	}

	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(moby.Seccomp)); err != nil {
		b.warn("seccomp profile %q: %v", path, err)
	}
	if len(profile.Flags) > 0 {
		b.warn("seccomp profile %q: the flags %q are left out", path, profile.Flags)
	}
	var unknown []string
	for _, rule := range profile.Syscalls {
		for _, name := range rule.Names {
			if !seccomp.Known(name) {
				unknown = append(unknown, name)
			}
		}
	}
	if len(unknown) > 0 {
		b.warn("seccomp profile %q: crib knows no system calls named %q", path, unknown)
	}
	return profile, nil
}
