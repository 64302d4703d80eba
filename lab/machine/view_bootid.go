package machine

import (
	"os"
	"strings"
)

const bootIDFile = "/proc/sys/kernel/random/boot_id"

// newBootID gives the node another boot id, from which the kubelet learns that it has rebooted.
func (v view) newBootID() error {
	id, err := os.ReadFile("/proc/sys/kernel/random/uuid") // a new one for each read
	if err != nil {
		return err
	}
	return v.write(bootIDFile, string(id))
}

// ensureBootID makes the sandbox's first boot id. A role that replaces a dead one keeps what it finds.
func (v view) ensureBootID() error {
	if id, _ := v.bootID(); id != "" {
		return nil
	}
	return v.newBootID()
}

func (v view) bootID() (string, error) {
	id, err := os.ReadFile(v.file(bootIDFile))
	return strings.TrimSpace(string(id)), err
}
