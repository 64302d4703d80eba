//go:build e2e

// Package differential sends the same seeded random CRI calls to crib and to containerd, and
// compares what comes of them. A difference fails the test, unless docs/cri.md gives its reason.
// scripts/test builds it, and puts it in one folder with the programs that it runs.
//
// Read differential_test.go first, then sequence_test.go. calls_test.go has the calls, and traits_test.go their configs.
package differential

import (
	"bufio"
	"flag"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	totalCalls = flag.Int("calls", 1000, "how many calls to make")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first sequence; each further one has the next")

	binDir   string
	registry string // host:port of the stand-in images
)

const (
	sequenceLength = 500         // each sequence starts without pods, so that it can be run again alone
	longRun        = 20000       // so many calls meet even the rarest row of the table
	timeout        = time.Minute // only turns a hang into a failure
)

func TestMain(m *testing.M) {
	runtime.LockOSThread() // the registry ends with the thread that starts it
	flag.Parse()
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	binDir = filepath.Dir(self)
	os.Setenv("PATH", binDir+":"+binDir+"/crun/bin:"+os.Getenv("PATH"))
	if os.Getuid() == 0 {
		log.Fatal("run these tests as an ordinary user, as scripts/test does")
	}
	if err := startRegistry(); err != nil {
		log.Fatal("start the registry: ", err)
	}
	m.Run()
}

func startRegistry() error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	registry = free.Addr().String()
	free.Close()
	cmd := exec.Command("standins", "-listen", registry)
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

func TestDifferential(t *testing.T) {
	known := readTable(t)
	crib, peer := startRuntimes(t)
	reported, counts := map[string]bool{}, tally{}
	for seed, left := *firstSeed, *totalCalls; left > 0; seed, left = seed+1, left-sequenceLength {
		s := &sequence{t: t, runtimes: []*side{crib, peer}, known: known, reported: reported, counts: counts}
		s.report = func(text string) { t.Error(text) }
		s.run(seed, min(left, sequenceLength))
	}
	t.Logf("differential: %d calls from seed %d; succeeded/made: %v", *totalCalls, *firstSeed, counts)
	for _, row := range known {
		t.Logf("seen %d times: %s", row.hits, row.text)
		if row.hits == 0 && *totalCalls >= longRun {
			t.Errorf("docs/cri.md lists a difference that no call has shown: %s", row.text)
		}
	}

	// A check on the test itself, which uses the same runtimes because they take long to start.
	t.Run("FindsAPlantedDifference", func(t *testing.T) {
		crib.command(t, "crib", "fault", "add", "ListContainers", "--error", "Internal")
		s := &sequence{t: t, runtimes: []*side{crib, peer}, known: known, reported: map[string]bool{}, counts: tally{}}
		var reports string
		s.report = func(text string) { reports += text }
		s.run(1, 40)
		for _, want := range []string{"ListContainers\n\tcrib: fails: ", "\tcontainerd: succeeds", "differential 500 1\n"} {
			if !strings.Contains(reports, want) {
				t.Errorf("%q is missing from the reports:\n%s", want, reports)
			}
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
