package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process runs in the background, and its output is kept.
type process struct {
	ctx   context.Context
	cmd   *exec.Cmd
	ended chan struct{}

	mu     sync.Mutex
	output []byte
}

func start(ctx context.Context, env []string, args ...string) *process {
	p := &process{ctx: ctx, cmd: exec.Command(args[0], args[1:]...), ended: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = env, "/", p, p, time.Second
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, data...)
	return len(data), nil
}

func (p *process) tail() string {
	if p == nil {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output[max(0, len(p.output)-4000):])
}

// await returns when the process has printed text.
func (p *process) await(text string) {
	for end := time.Now().Add(waitTimeout); !strings.Contains(p.tail(), text); time.Sleep(5 * time.Millisecond) {
		check(p.ctx.Err())
		p.checkHealth()
		expect(time.Now().Before(end), "%s never said %q:\n%s", p.cmd.Args[0], text, p.tail())
	}
}

// checkHealth fails if the process has exited with an error. A clean exit is normal for "crib up".
func (p *process) checkHealth() {
	select {
	case <-p.ended:
		expect(p.cmd.ProcessState.Success(), "%s: %v:\n%s", p.cmd.Args[0], p.cmd.ProcessState, p.tail())
	default:
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func output(cmd *exec.Cmd) []byte {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	expect(err == nil, "%s: %v: %s", cmd, err, &stderr)
	return out
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// runtimePIDs lists the processes that run this benchmark's copy of a runtime's
// programs. That leaves out the containers, /pause among them, and Kubernetes.
func runtimePIDs() []int {
	pids := pidsOf(crib, containerd, "containerd-shim-runc-v2", "rootlesskit", "slirp4netns")
	expect(len(pids) > 0, "found none of the runtime's processes")
	return pids
}

// pidsOf lists the processes that run those programs of binDir.
func pidsOf(names ...string) (pids []int) {
	var programs []os.FileInfo
	for _, name := range names {
		programs = append(programs, must(os.Stat(filepath.Join(binDir, name))))
	}
	for _, entry := range must(os.ReadDir("/proc")) {
		pid, _ := strconv.Atoi(entry.Name())
		exe, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		if err == nil && slices.ContainsFunc(programs, func(p os.FileInfo) bool { return os.SameFile(p, exe) }) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func runtimeMemory() float64 { return memoryOf(runtimePIDs()...) }

// memoryOf returns mebibytes of PSS, which counts a shared page once.
func memoryOf(pids ...int) (total float64) {
	for _, pid := range pids {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))), "\nPss:")
		var kibibytes float64
		must(fmt.Sscan(rest, &kibibytes))
		total += kibibytes / 1024
	}
	return total
}

// runtimeCPU watches for a while, and returns the percentage of one core.
func runtimeCPU(window time.Duration) float64 {
	pids := runtimePIDs()
	used := func() (total time.Duration) {
		for _, pid := range pids {
			total += cpuOf(pid)
		}
		return total
	}
	before := used()
	time.Sleep(window)
	return 100 * float64(used()-before) / float64(window)
}

func cpuOf(pid int) time.Duration {
	var clock unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|2), &clock)) // as clock_getcpuclockid(3); /proc counts only ticks
	return time.Duration(clock.Nano())
}
