package fastforward

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crib/lab/clock"
)

// Under these names the test binary waits for an hour, in one way each, and then prints how that ended.
var waits = map[string]func() error{
	"relative": func() error { return unix.Nanosleep(&unix.Timespec{Sec: 3600}, nil) },
	"absolute": func() error {
		var end unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &end)
		end.Sec += 3600
		return unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &end, nil)
	},
	"poll":  func() error { _, err := unix.Poll(nil, 3600_000); return err },
	"timer": func() error { time.Sleep(time.Hour); return nil },
	"spin": func() error {
		for {
			runtime.Gosched()
		}
	},
}

func init() {
	if wait := waits[os.Args[0]]; wait != nil {
		fmt.Println("waiting")
		fmt.Println(wait())
		os.Exit(0)
	}
}

func start(t *testing.T, name string, step time.Duration) (*process, *bufio.Scanner) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name}, Env: []string{"GODEBUG=asyncpreemptoff=1"}, // a signal would end the wait
		SysProcAttr: new(syscall.SysProcAttr),
	}
	output, _ := cmd.StdoutPipe()
	if err := clock.Clock("").StartCommand(cmd, step); err != nil {
		t.Fatal(err)
	}
	p, lines := newProcess(cmd.Process.Pid), bufio.NewScanner(output)
	t.Cleanup(func() { p.close(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	lines.Scan()
	return p, lines
}

// awaitRest is the same test as comes before a jump.
func awaitRest(t *testing.T, p *process) {
	for began := time.Now(); !p.readCPU() || p.isAwake() || !p.readCPU() || p.isRunning; time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("the process does not come to rest")
		}
	}
	p.examine(0)
}

func TestASleepEndsWhenItsTimeIsJumpedOver(t *testing.T) {
	for _, name := range []string{"relative", "absolute"} {
		p, lines := start(t, name, 0)
		awaitRest(t, p)
		if left := time.Until(p.firstWake()); left > time.Hour+time.Second || left < 58*time.Minute {
			t.Fatalf("%s: the sleep ends in %v", name, left)
		}
		if p.endSleeps(58 * time.Minute); p.firstWake().IsZero() {
			t.Errorf("%s: the sleep has ended early", name)
		}
		if p.endSleeps(time.Hour + time.Second); !lines.Scan() || lines.Text() != "<nil>" {
			t.Errorf("%s: the sleep has ended with %q", name, lines.Text())
		}
	}
}

func TestAPollIsInRealTime(t *testing.T) {
	p, _ := start(t, "poll", 0)
	awaitRest(t, p)
	main := p.threads[slices.IndexFunc(p.threads, func(t *thread) bool { return t.id == p.pid })]
	if !main.isInRealTime || !p.firstWake().IsZero() {
		t.Errorf("got %+v", main.sleep)
	}
}

func TestAJumpFiresAProgramsTimer(t *testing.T) {
	p, lines := start(t, "timer", time.Nanosecond)
	awaitRest(t, p)
	if p.clock == nil || p.poller == 0 {
		t.Fatalf("got %+v", p)
	}
	if err := p.clock.SetSkip(time.Hour); err != nil {
		t.Fatal(err)
	}
	if p.poller.wake(); !lines.Scan() {
		t.Error("it has ended without a word")
	}
}

func TestAnAdoptedProgramTakesOnlyLaterJumps(t *testing.T) {
	p, lines := start(t, "timer", 0)
	awaitRest(t, p)
	if p.adopt(24 * time.Hour); !p.isAdopted {
		t.Fatalf("got %+v", p)
	}
	p.poller.wake()
	if awaitRest(t, p); p.read("cmdline") == "" {
		t.Fatal("its timer has fired for the jumps before its start")
	}
	if err := p.clock.SetSkip(25*time.Hour - p.missed); err != nil {
		t.Fatal(err)
	}
	if p.poller.wake(); !lines.Scan() {
		t.Error("it has ended without a word")
	}
}

func TestAProcessThatComputesIsNeverAtRest(t *testing.T) {
	p, _ := start(t, "spin", 0)
	for range 100 {
		if p.readCPU() && !p.isAwake() && p.readCPU() && !p.isRunning {
			t.Fatal("time could have jumped")
		}
	}
}
