package fastforward

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"crib/lab/clock/vdso"
	"crib/lab/roles"
	"crib/sandbox/launch"
	"crib/sandbox/process/proctable"
)

var self = os.Getpid()

// process is either a program that is on the clock, or any other, such as a container's.
type process struct {
	pid   int      // 0 for a guest
	tasks *os.File // /proc/PID/task
	// threads stays open, since each is read before every jump.
	threads []*thread

	cpu       unix.Timespec
	isRunning bool // its CPU time had changed at the last look
	isStale   bool // it has run since examine
	hasRun    bool // since the last jump at which nothing was waiting for a container

	onClock
}

// onClock is zero for a process that is not.
type onClock struct {
	clock     *vdso.Clock
	poller    poller
	isKubelet bool

	// See adopt for these.
	isForeign, isAdopted bool
	missed               time.Duration
}

type thread struct {
	id   int
	stat int // a descriptor
	sleep
}

func newProcess(pid int) *process {
	tasks, _ := os.Open(fmt.Sprintf("/proc/%d/task", pid)) // readCPU finds out if it has ended
	return &process{pid: pid, tasks: tasks, cpu: unix.Timespec{Sec: -1}}
}

func (p *process) close() {
	p.tasks.Close()
	for _, t := range p.threads {
		unix.Close(t.stat)
	}
	p.leaveClock()
	p.threads = nil
}

func (p *process) read(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, name))
	return strings.TrimSpace(string(text))
}

func (p *process) String() string {
	if p.pid == 0 {
		return "the scenario"
	}
	return fmt.Sprintf("%q (pid %d)", p.read("comm"), p.pid)
}

func (p *process) sharesPIDs() bool {
	return roles.SharesPIDs(fmt.Sprint("/proc/", p.pid), "/proc/self")
}

// isRole reports whether the process is one of crib's that last.
func (p *process) isRole() bool {
	names := []string{launch.NodeName, launch.AddedName, launch.ServerName, string(roles.Machine), string(roles.Kube)}
	return slices.Contains(names, strings.TrimSuffix(p.read("cmdline"), "\x00")) && p.sharesPIDs()
}

// readCPU reports false for a process that has ended.
func (p *process) readCPU() bool {
	const cpuClockSched = 2 // see clock_getcpuclockid(3)
	before := p.cpu
	err := unix.ClockGettime(int32(^p.pid<<3|cpuClockSched), &p.cpu)
	p.isRunning = err != nil || p.cpu != before
	p.isStale, p.hasRun = p.isStale || p.isRunning, p.hasRun || p.isRunning
	return err == nil && p.tasks != nil
}

// examine finds out whether the process is on the clock, and otherwise what it waits for.
func (p *process) examine(skip time.Duration) {
	p.isStale = false
	if p.clock != nil && !p.clock.HasShim() { // it has executed another program
		p.leaveClock()
	}
	if p.clock == nil && p.sharesPIDs() && !proctable.IsFork(p.pid) { // a fork still has its parent's shim
		p.findShim()
	}
	if p.clock == nil {
		p.listThreads()
		for _, t := range p.threads {
			t.examine(skip)
		}
	} else if p.poller == 0 {
		p.poller, _ = openPoller(p.pid) // tryHost has shown that this works, so the process has ended
	}
}

// findShim knows a process that package clock has put on the clock.
func (p *process) findShim() {
	theirs, err := vdso.Open(p.pid)
	if err != nil {
		return // it has ended
	}
	if !theirs.HasShim() {
		theirs.Close()
		return
	}
	p.clock, p.isKubelet = theirs, p.isChildOfMachine()
}

func (p *process) leaveClock() {
	if p.clock != nil {
		p.clock.Close()
	}
	p.poller.close()
	p.onClock = onClock{}
}

// listThreads keeps those that are known already.
func (p *process) listThreads() {
	entries, _ := fs.ReadDir(os.DirFS(fmt.Sprint("/proc/self/fd/", p.tasks.Fd())), ".") // none, once it has ended
	var threads []*thread
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		if i := slices.IndexFunc(p.threads, func(t *thread) bool { return t.id == id }); i >= 0 {
			threads, p.threads = append(threads, p.threads[i]), slices.Delete(p.threads, i, i+1)
		} else if stat, err := unix.Openat(int(p.tasks.Fd()), entry.Name()+"/stat", unix.O_CLOEXEC, 0); err == nil {
			threads = append(threads, &thread{id: id, stat: stat})
		}
	}
	for _, ended := range p.threads {
		unix.Close(ended.stat)
	}
	p.threads = threads
}

// isAwake reports whether a thread runs, or could, or waits for the disk. One that is stopped does not.
func (p *process) isAwake() bool {
	var folder unix.Stat_t // it has two links, and one for each thread
	if unix.Fstat(int(p.tasks.Fd()), &folder) != nil || int(folder.Nlink) != 2+len(p.threads) {
		p.listThreads()
	}
	var stat [64]byte // enough for "PID (COMM) STATE"
	for i, t := range p.threads {
		n, err := unix.Pread(t.stat, stat[:], 0)
		if err != nil { // the thread has ended, and another may have come in its place
			p.listThreads()
			return true
		}
		if state := stat[bytes.LastIndexByte(stat[:n], ')')+2]; state == 'R' || state == 'D' {
			p.threads[0], p.threads[i] = t, p.threads[0] // the next call tries it first
			return true
		}
	}
	return false
}
