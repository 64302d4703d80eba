package pod

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// pingGroups is the sysctl that holds the first and the last group that may open an ICMP socket. See icmp(7).
const pingGroups = "net/ipv4/ping_group_range"

// setPingGroups narrows the range to the groups that the sandbox has, since the kernel refuses any other.
// No process can be in one of those, so nothing is lost.
func setPingGroups(value string) error {
	var first, last uint32
	if _, err := fmt.Sscan(value, &first, &last); err != nil {
		return writeSysctl(pingGroups, value) // for the kernel to judge
	}
	count, err := countGroups()
	if err != nil {
		return err
	}
	last = min(last, count-1)
	if first > last {
		return nil // no group may, as in any new network namespace
	}
	wanted := fmt.Sprintf("%d\t%d\n", first, last)
	if err := writeSysctl(pingGroups, wanted); err != nil {
		return err
	}
	// The kernel keeps the range in the host's ids, where group 0 is the user's own.
	// If that is above the subordinate ones, the range has come out empty, and must do without group 0.
	got, err := os.ReadFile("/proc/sys/" + pingGroups)
	if err != nil || string(got) == wanted {
		return err
	}
	return writeSysctl(pingGroups, fmt.Sprint(min(1, last), " ", last))
}

// countGroups adds up the lengths, in the third column, of the sandbox's ranges. Its ids count from 0 without gaps.
func countGroups() (count uint32, err error) {
	text, err := os.ReadFile("/proc/self/gid_map")
	for line := range strings.Lines(string(text)) {
		length, _ := strconv.ParseUint(strings.Fields(line)[2], 10, 32)
		count += uint32(length)
	}
	return count, err
}
