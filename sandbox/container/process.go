package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/creack/pty"
	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
	"crib/internal/fdpass"
	"crib/internal/thread"
	"crib/sandbox/initproc"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
	"crib/stream"
)

// process is a program in a container, the first or an exec, with our ends of its stdio.
type process struct {
	*reaper.Child
	// A stream that goes to /dev/null is nil. A terminal is both stdin and stdout.
	stdin, stdout, stderr *os.File
	terminal              bool
	mounts                *os.File    // the mount namespace, if init made one
	midLine               atomic.Bool // the input so far does not end in a newline
}

// launch is how one process comes to be.
type launch struct {
	role     string
	config   initproc.Config
	oomScore *int
	streams  stream.Streams
	cgroup   cgroup.Group // to be born in, or empty
	// join runs on the thread that will start init, which inherits its namespaces.
	join  func() error
	sys   syscall.SysProcAttr
	extra []uintptr
}

// run returns once init has executed the program.
func (r *Runtime) run(ctx context.Context, l launch) (_ *process, err error) {
	p := &process{terminal: l.streams.TTY}
	defer func() {
		if err != nil {
			p.abort()
		}
	}()
	socket, err := p.startInit(r.Binary, l)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()

	if l.oomScore != nil {
		// The kernel refuses a score below the one that crib was started with. That one then stands.
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), fmt.Append(nil, *l.oomScore), 0)
	}
	if err := p.handshake(socket, l.config); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return p, nil
}

func (p *process) startInit(binary sealed.Binary, l launch) (*os.File, error) {
	theirs, err := p.makePipes(l.streams)
	defer closeAll(theirs[:]...)
	if err != nil {
		return nil, err
	}
	if l.cgroup != "" {
		dir, err := os.Open(string(l.cgroup))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		l.sys.UseCgroupFD, l.sys.CgroupFD = true, int(dir.Fd())
	}
	socket, theirSocket, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer theirSocket.Close()
	err = thread.Disposable(func() (err error) {
		if err := l.join(); err != nil {
			return err
		}
		attr := syscall.ProcAttr{Env: sealed.Light, Sys: &l.sys}
		p.Child, err = binary.Start(l.role, theirs, attr, append([]uintptr{theirSocket.Fd()}, l.extra...)...)
		return err
	})
	if err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// makePipes keeps our ends in p and returns the child's. Init replaces those if it opens a terminal.
func (p *process) makePipes(streams stream.Streams) (theirs [3]*os.File, err error) {
	for fd, wanted := range []bool{streams.Stdin, streams.Stdout, streams.Stderr} {
		switch {
		case !wanted || streams.TTY:
			theirs[fd], err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		case fd == 0:
			theirs[fd], p.stdin, err = os.Pipe()
		case fd == 1:
			p.stdout, theirs[fd], err = os.Pipe()
		default:
			p.stderr, theirs[fd], err = os.Pipe()
		}
		if err != nil {
			break
		}
	}
	return theirs, err
}

// handshake is the node's half of the exchange that package initproc draws.
func (p *process) handshake(socket *os.File, config initproc.Config) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	if _, err := socket.Write(config.Bytes()); err != nil {
		return fmt.Errorf("configure init: %w", err)
	}
	_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) }) // if it is closed, the next step says so
	fds, err := fdpass.Receive(raw)
	if err != nil {
		return fmt.Errorf("hear from init: %w", err)
	}
	if config.Root != "" && len(fds) > 0 {
		p.mounts, fds = os.NewFile(uintptr(fds[0]), "mount namespace"), fds[1:]
	}
	if len(fds) > 0 {
		p.stdout = fdpass.Pollable(fds[0], "terminal")
		p.stdin = p.stdout
	}
	report, err := io.ReadAll(socket)
	switch failure := initproc.ParseFailure(report); {
	case err != nil:
		return fmt.Errorf("hear from init: %w", err)
	case failure.BadProcess:
		return cause.Invalid.Errorf("%s", failure.Message)
	case failure.Message != "":
		return errors.New(failure.Message)
	case p.terminal && p.stdout == nil || config.Root != "" && p.mounts == nil:
		return errors.New("init was killed before it was done; a memory limit below 4 MiB would do that")
	}
	return nil
}

func (p *process) abort() {
	if p.Child != nil {
		p.Signal(syscall.SIGKILL)
		p.Wait()
	}
	closeAll(p.stdin, p.stdout, p.stderr, p.mounts)
}

// followResizes applies the client's terminal sizes until done.
func (p *process) followResizes(sizes <-chan stream.Size, done <-chan struct{}) {
	for {
		select {
		case size := <-sizes:
			p.resize(size)
		case <-done:
			return
		}
	}
}

func (p *process) resize(size stream.Size) {
	raw, err := p.stdout.SyscallConn()
	if err != nil || size == (stream.Size{}) {
		return
	}
	// Control keeps the descriptor open meanwhile. A terminal that has closed needs no size.
	_ = raw.Control(func(uintptr) { _ = pty.Setsize(p.stdout, &pty.Winsize{Rows: size.Height, Cols: size.Width}) })
}

func consoleSize(size stream.Size) *specs.Box {
	return &specs.Box{Width: uint(size.Width), Height: uint(size.Height)}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close() // a nil or closed file returns an error and no more
	}
}
