package proctable

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// FromNamespaceOf maps the pids of member's PID namespace to those that the caller's has for the same processes.
func FromNamespaceOf(member int) (map[int]int, error) {
	namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", member))
	if err != nil {
		return nil, err
	}
	pids, err := PIDs()
	if err != nil {
		return nil, err
	}
	outer := map[int]int{}
	for _, pid := range pids {
		// Another user's process cannot be read, nor one that has just ended.
		if its, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); its != namespace {
			continue
		}
		if inner, ok := innermostPID(pid); ok {
			outer[inner] = pid
		}
	}
	return outer, nil
}

// innermostPID returns the pid that a process has in its own namespace. See NSpid in proc_pid_status(5).
func innermostPID(pid int) (int, bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "NSpid:") {
			fields := strings.Fields(line)
			inner, err := strconv.Atoi(fields[len(fields)-1])
			return inner, err == nil
		}
	}
	return 0, false
}
