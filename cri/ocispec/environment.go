package ocispec

import (
	"slices"
	"strings"
	"unicode/utf8"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// setEnvironment lets CDI devices override the config, that the image, and that the defaults.
// It must run after setHome.
func (b *builder) setEnvironment() error {
	env := environment{values: map[string]string{}}
	env.set("PATH=" + defaultPath)
	if b.Config.GetTty() {
		env.set("TERM=xterm")
	}
	env.set("HOSTNAME=" + b.Hostname)
	for _, variable := range b.Image.Config.Env {
		env.set(variable)
	}
	for _, pair := range b.Config.GetEnvs() {
		variable := pair.GetKey() + "=" + string(pair.GetValue())
		if strings.HasPrefix(variable, "=") {
			return cause.Invalid.Errorf("%q cannot name an environment variable", pair.GetKey())
		}
		if strings.ContainsRune(variable, 0) {
			return cause.Invalid.Errorf("the environment variable %q has a NUL byte; mount it as a file", pair.GetKey())
		}
		env.set(strings.ToValidUTF8(variable, "\uFFFD")) // see BinaryEnv
	}
	for _, variable := range b.cdi.env {
		env.set(variable)
	}
	if env.values["HOME"] == "" {
		env.set("HOME=" + b.home)
	}
	for _, name := range env.names {
		b.spec.Process.Env = append(b.spec.Process.Env, name+"="+env.values[name])
	}
	return nil
}

// environment keeps its variables in the order in which they were first set.
type environment struct {
	names  []string
	values map[string]string
}

// set takes NAME=VALUE, or a bare NAME, with which an image unsets a variable.
func (e *environment) set(variable string) {
	name, value, hasValue := strings.Cut(variable, "=")
	if !hasValue {
		e.names = slices.DeleteFunc(e.names, func(other string) bool { return other == name })
		delete(e.values, name)
		return
	}
	if _, known := e.values[name]; !known {
		e.names = append(e.names, name)
	}
	e.values[name] = value
}

// BinaryEnv returns, by name, the config's values that are not UTF-8, as from a binary Secret.
// A spec is JSON and cannot hold them, so they go to the node beside it.
func BinaryEnv(config *cri.ContainerConfig) map[string][]byte {
	binary := map[string][]byte{}
	for _, pair := range config.GetEnvs() {
		name, value, _ := strings.Cut(pair.GetKey()+"="+string(pair.GetValue()), "=")
		delete(binary, name) // the last of a name counts
		if !utf8.ValidString(value) {
			binary[name] = []byte(value)
		}
	}
	return binary
}
