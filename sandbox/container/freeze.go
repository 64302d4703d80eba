package container

import "crib/sandbox/process/proctable"

// Freeze stops the containers where they are, for a power cut. No later change of theirs
// is recorded or announced, and all that is left to do with them is Remove.
func Freeze(containers []*Container) {
	var namespaces []uint64
	for _, c := range containers {
		c.frozen.Store(true)
		c.abortStart()
		if main, err := c.running(); err == nil {
			namespaces = append(namespaces, main.namespaceID)
		}
	}
	proctable.StopAll(proctable.InMountNamespace(namespaces...))
}
