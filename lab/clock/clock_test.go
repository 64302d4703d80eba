package clock

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"crib/lab/clock/vdso"
	"crib/sandbox/layout"
)

// As "watch", the test binary prints its first time, and then its time after each line of input.
func init() {
	if os.Args[0] != "watch" {
		return
	}
	for lines := bufio.NewScanner(os.Stdin); ; {
		fmt.Println(time.Now().UnixNano())
		if !lines.Scan() {
			os.Exit(0)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sandboxAhead(t *testing.T, skip time.Duration) Clock {
	l := layout.Layout{Run: t.TempDir(), Data: t.TempDir()}
	check(t, Save(l, skip))
	check(t, Restore(l))
	return Of(l)
}

// startWatch returns the process, and a function that checks the offset of its next time.
func startWatch(t *testing.T, c Clock, step time.Duration) (*os.Process, func(time.Duration)) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"watch"}, SysProcAttr: new(syscall.SysProcAttr)}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	asked := time.Now()
	check(t, c.StartCommand(cmd, step))
	t.Cleanup(func() { input.Close(); check(t, cmd.Wait()) })
	isFirst := true
	return cmd.Process, func(offset time.Duration) {
		t.Helper()
		if !isFirst {
			asked = time.Now()
			_, err := io.WriteString(input, "\n")
			check(t, err)
		}
		isFirst = false
		var nanoseconds int64
		_, err := fmt.Fscanln(output, &nanoseconds)
		check(t, err)
		if at := time.Unix(0, nanoseconds).Add(-offset); at.Before(asked) || at.After(time.Now()) {
			t.Errorf("its clock is %v ahead, want %v", time.Until(at)+offset, offset)
		}
	}
}

func TestAProgramIsOnTheClockFromItsStart(t *testing.T) {
	c := sandboxAhead(t, 24*time.Hour)
	process, wantOffset := startWatch(t, c, -time.Hour)
	wantOffset(23 * time.Hour)
	if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)); !strings.Contains(string(status), "TracerPid:\t0\n") {
		t.Errorf("no debugger could attach:\n%s", status)
	}
	check(t, c.Adopt(process.Pid, time.Minute))
	wantOffset(24*time.Hour + time.Minute)
}

func TestInRealTimeAProgramIsLeftAloneUntilAStep(t *testing.T) {
	c := Of(layout.Layout{Run: t.TempDir()})
	process, wantOffset := startWatch(t, c, 0)
	wantOffset(0)
	theirs, err := vdso.Open(process.Pid)
	check(t, err)
	defer theirs.Close()
	if theirs.HasShim() {
		t.Error("it has the shim")
	}
	check(t, c.Adopt(process.Pid, -time.Hour))
	wantOffset(-time.Hour)
}

func TestOnlyGoProgramsCanTakeTheClock(t *testing.T) {
	cmd := exec.Command("sleep", "1000")
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	err := sandboxAhead(t, time.Hour).StartCommand(cmd, 0)
	if !errors.Is(err, vdso.ErrNotGo) || cmd.Process.Signal(syscall.Signal(0)) == nil {
		t.Errorf("got %v, and the process must be gone", err)
	}
}

func TestAHoldKeepsAJumpOut(t *testing.T) {
	c := sandboxAhead(t, 0)
	keeper, err := c.Create()
	check(t, err)
	defer keeper.Close()
	canJump := func(heeds Reason) bool {
		unlock, err := keeper.LockOut(Works, heeds)
		if err == nil {
			unlock()
		}
		return err == nil
	}
	for reason, want := range map[Reason][2]bool{
		AwaitsContainer: {true, true}, Works: {false, false}, RunsCommand: {true, false},
	} {
		held := c.Hold(reason)
		if got := [2]bool{canJump(Works), canJump(RunsCommand)}; got != want || !keeper.IsHeld(reason, reason) {
			t.Errorf("under hold %d, a fast-forward and a scenario can jump: %v", reason, got)
		}
		held.Close()
	}
	if !canJump(RunsCommand) {
		t.Error("a hold has outlasted its file")
	}
}
