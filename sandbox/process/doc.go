// Package process has no code. Its subpackages are how the node starts, finds and limits processes:
//
//	reaper     starts the node's children, and collects every exit
//	sealed     starts crib's own binary again, as init or a holder, from a read-only mount
//	cgroup     limits, measures and kills a container's processes, where the host gives a cgroup
//	proctable  finds, measures and kills them through /proc, where it gives none
//
// Read reaper first.
package process
