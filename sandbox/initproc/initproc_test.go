package initproc

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"

	"golang.org/x/sys/unix"
)

// Go initialises the packages whose imports are ready in the order of their names. Importing any
// of these would let dozens of the binary's other packages go first, and cost each exec 2 ms.
func TestImportsStayLight(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(output)) {
		if first, _, _ := strings.Cut(path, "/"); strings.Contains(first, ".") || slices.Contains([]string{"reflect", "strings"}, path) {
			t.Errorf("init imports %s", path)
		}
	}
}

func TestKernelConstants(t *testing.T) {
	for i, pair := range [][2]int{
		{sysSetns, unix.SYS_SETNS},
		{sysSeccomp, unix.SYS_SECCOMP},
		{sysCloseRange, unix.SYS_CLOSE_RANGE},
		{closeRangeCloexec, unix.CLOSE_RANGE_CLOEXEC},
		{prSetNoNewPrivs, unix.PR_SET_NO_NEW_PRIVS},
		{prCapAmbient, unix.PR_CAP_AMBIENT},
		{prCapAmbientRaise, unix.PR_CAP_AMBIENT_RAISE},
		{prCapAmbientClearAll, unix.PR_CAP_AMBIENT_CLEAR_ALL},
		{capSysAdmin, unix.CAP_SYS_ADMIN},
		{capabilityVersion3, unix.LINUX_CAPABILITY_VERSION_3},
		{seccompSetModeFilter, unix.SECCOMP_SET_MODE_FILTER},
		{tiocGptPeer, unix.TIOCGPTPEER},
		{sigSetmask, unix.SIG_SETMASK},
		{atFDCWD, unix.AT_FDCWD},
		{atEaccess, unix.AT_EACCESS},
		{fOK, unix.F_OK},
		{xOK, unix.X_OK},
		{nullDevice, int(unix.Mkdev(1, 3))},
	} {
		if pair[0] != pair[1] {
			t.Errorf("constant %d is %#x, and x/sys has %#x", i, pair[0], pair[1])
		}
	}
}

// Random values fill every field, so this also fails for one that visit leaves out.
func TestConfigArrivesWhole(t *testing.T) {
	arrives := func(sent Config, filter []byte) bool {
		sent.Seccomp = string(filter) // not UTF-8
		got, err := parseConfig(sent.Bytes())
		return err == nil && reflect.DeepEqual(got, sent)
	}
	if err := quick.Check(arrives, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

// If half a Config were accepted, its zero values would run the program as root, without a seccomp filter.
func TestConfigCutShortIsRefused(t *testing.T) {
	data := Config{Args: []string{"sh", `"`}, UID: 1000, Groups: []uint32{1, 2}, Seccomp: "\x06\xff"}.Bytes()
	for n := range data {
		if _, err := parseConfig(data[:n]); err == nil {
			t.Errorf("%s was accepted", data[:n])
		}
	}
}

func TestFailureArrives(t *testing.T) {
	for want, err := range map[Failure]error{
		{"mount: no", false}: errors.New("mount: no"),
		{"mount: no", true}:  fmt.Errorf("mount: %w", BadProcess(errors.New("no"))),
	} {
		var socket bytes.Buffer
		reportFailure(&socket, err)
		// The first byte is missing if the node took it for the one with descriptors.
		for _, text := range [][]byte{socket.Bytes(), socket.Bytes()[1:]} {
			if got := ParseFailure(text); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}
