package ocispec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"crib/internal/cause"
)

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
