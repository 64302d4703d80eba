package ocispec

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"crib/internal/cause"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// setCommand follows Kubernetes: a command replaces the image's entrypoint and its arguments too.
func (b *builder) setCommand() error {
	command, args := b.Config.GetCommand(), b.Config.GetArgs()
	if len(command) == 0 {
		command = b.Image.Config.Entrypoint
		if slices.Equal(command, []string{""}) {
			command = nil // ENTRYPOINT [""] is how a Dockerfile clears the entrypoint
		}
		if len(args) == 0 {
			args = b.Image.Config.Cmd
		}
	}
	process := b.spec.Process
	process.Args = slices.Concat(command, args)
	process.Cwd = path.Join("/", cmp.Or(b.Config.GetWorkingDir(), b.Image.Config.WorkingDir))
	if len(process.Args) == 0 {
		return cause.Invalid.Errorf("no command: the config gives none, and neither does the image")
	}
	return CheckCommand(process.Args)
}

// CheckCommand refuses a command that execve(2) cannot take: an empty one, or one with a NUL byte.
func CheckCommand(command []string) error {
	if len(command) == 0 || command[0] == "" {
		return cause.Invalid.Errorf("the command is empty")
	}
	for _, arg := range command {
		if strings.ContainsRune(arg, 0) {
			return cause.Invalid.Errorf("the argument %q has a NUL byte", arg)
		}
	}
	return nil
}

// setEnvironment lets the config override the image, and the image the defaults.
func (b *builder) setEnvironment() error {
	env := []string{"PATH=" + defaultPath, "HOSTNAME=" + b.Hostname, "HOME=" + b.home}
	if b.Config.GetTty() {
		env = append(env, "TERM=xterm")
	}
	set := func(name, value string) {
		if i := slices.IndexFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }); i >= 0 {
			env[i] = name + "=" + value
		} else {
			env = append(env, name+"="+value)
		}
	}
	for _, variable := range b.Image.Config.Env {
		name, value, _ := strings.Cut(variable, "=")
		set(name, value)
	}
	for _, variable := range b.Config.GetEnvs() {
		name, value := variable.GetKey(), string(variable.GetValue())
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return cause.Invalid.Errorf("%q cannot name an environment variable", name)
		case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			return cause.Invalid.Errorf(
				"the value of %s is not UTF-8 text without NUL, which an OCI spec requires; mount it as a file", name)
		}
		set(name, value)
	}
	b.spec.Process.Env = env
	return nil
}
