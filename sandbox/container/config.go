package container

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/sandbox/api"
	"crib/sandbox/initproc"
	"crib/sandbox/initproc/caps"
)

// restoreBinaryEnv puts back in env the values that JSON could not carry.
func restoreBinaryEnv(env []string, binary map[string][]byte) {
	for i, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if value, ok := binary[name]; ok {
			env[i] = name + "=" + string(value)
		}
	}
}

// initConfig translates the process of an OCI spec to the Config that init reads.
func (r *Runtime) initConfig(process *specs.Process, linux *specs.Linux, seccomp []byte) initproc.Config {
	user, sets := process.User, process.Capabilities
	config := initproc.Config{
		Args: process.Args, Env: process.Env, Dir: process.Cwd,
		UID: user.UID, GID: user.GID, Groups: user.AdditionalGids, SetGroups: r.IDs.Mode != api.SingleID,
		Bounding: caps.SetOf(sets.Bounding), Permitted: caps.SetOf(sets.Permitted), Effective: caps.SetOf(sets.Effective),
		Inheritable: caps.SetOf(sets.Inheritable), Ambient: caps.SetOf(sets.Ambient),
		NoNewPrivileges: process.NoNewPrivileges, Seccomp: string(seccomp), Terminal: process.Terminal,
	}
	for clock, offset := range linux.TimeOffsets {
		config.TimeOffsets += fmt.Sprintln(clock, offset.Secs, offset.Nanosecs)
	}
	if size := process.ConsoleSize; size != nil {
		config.Rows, config.Columns = uint16(size.Height), uint16(size.Width)
	}
	return config
}
