//go:build e2e

// Package e2e drives the built binary with real clients. scripts/test builds
// these tests, and puts them in one folder with the programs that they run.
// Read sandbox_test.go first: it has the helpers that every test uses.
package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/klog/v2"
)

var (
	singleID = flag.Bool("single-id", false, "the user has no subordinate ids")
	asRoot   = flag.Bool("as-root", false, "the tests run as root")

	binDir   string
	registry string // host:port of the stand-in images
)

// testTimeout bounds every wait for something that should be quick. It only turns a hang into a failure.
// A slow host needs a longer one, which the flag -patience gives.
var testTimeout time.Duration

func TestMain(m *testing.M) {
	runtime.LockOSThread() // the registry ends with the thread that starts it
	flag.DurationVar(&testTimeout, "patience", time.Minute, "how long to wait for what should be quick")
	flag.Parse()
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go complains of every hang-up
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	binDir = filepath.Dir(self)
	os.Setenv("PATH", binDir+":"+binDir+"/kube:"+os.Getenv("PATH"))
	os.Unsetenv("CRIB_NAME")
	if (os.Getuid() == 0) != *asRoot {
		log.Fatal("run these tests as an ordinary user, as scripts/test does")
	}
	if err := startRegistry(); err != nil {
		log.Fatal("start the registry: ", err)
	}
	m.Run()
}

func startRegistry() error {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	registry = fmt.Sprint("127.0.0.1:", freePort())
	cmd := exec.Command("standins", "-listen", registry, "-busybox", busybox, "-suite", *suiteDir, "-drivers", *driversDir)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ready, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = bufio.NewReader(ready).ReadString('\n')
	return err
}

var portsUsed atomic.Int32

// freePort stays below the kernel's ephemeral range, so that no outgoing connection takes the port meanwhile.
func freePort() int {
	for {
		port := 21000 + int(portsUsed.Add(1))
		// Probing with a listener would race with forks, which hold a copy of it for a moment.
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return port
		}
		conn.Close()
	}
}

// lanAddress is the user's own address on a network that was made for the tests.
func lanAddress(t *testing.T) string {
	address := os.Getenv("CRIB_TEST_LAN")
	if address == "" {
		t.Skip("the host lacks a network of the tests' own; scripts/test makes one when root starts it")
	}
	return address
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// within looks less often as the wait grows. Many a look starts kubectl, and would otherwise keep a core busy.
func within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > limit {
			t.Fatalf("waited %v for %s", limit, what)
		}
		time.Sleep(10*time.Millisecond + min(waited/4, testTimeout/120))
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	within(t, testTimeout, what, done)
}
