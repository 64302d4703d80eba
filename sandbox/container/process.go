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
	"crib/internal/guard"
	"crib/internal/thread"
	"crib/sandbox/initproc"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
	"crib/stream"
)

// process is a program in a container, either the main process or an exec, with the node's ends of its stdio.
type process struct {
	*reaper.Child
	// A stream that goes to /dev/null is nil. A terminal is both stdin and stdout.
	stdin, stdout, stderr *os.File
	terminal              bool
	mountNamespace        *os.File    // nil for an exec, which makes none
	midLine               atomic.Bool // the input so far does not end in a newline
}

// initOptions says how to start init, the short-lived process that sets itself up
// inside the container and then executes the program. See package initproc.
type initOptions struct {
	role     string // init's argv[0]
	config   initproc.Config
	oomScore *int
	streams  stream.Streams
	cgroup   cgroup.Group // init starts in this cgroup; empty for none
	// join runs on the thread that will start init, which inherits its namespaces.
	join     func() error
	sys      syscall.SysProcAttr
	extraFDs []uintptr // init inherits these, from initproc.JoinFD on
}

var errInitEnded = errors.New("init was killed before it was done; " +
	"a memory limit below 4 MiB, the limit on processes, or a signal from the container would do that")

// maxReport bounds init's account of a failure. A container with CAP_SYS_PTRACE could make init write for ever.
const maxReport = 64 << 10

// startProcess starts init, and returns once that has executed the program.
func (r *Runtime) startProcess(ctx context.Context, options initOptions) (_ *process, err error) {
	p := &process{terminal: options.streams.TTY}
	defer func() {
		if err != nil {
			p.abort()
		}
	}()
	socket, err := p.startInit(r.Binary, options)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	// Closing the socket interrupts the handshake.
	stop := context.AfterFunc(ctx, guard.Func(func() { socket.Close() }))
	defer stop()

	if options.oomScore != nil {
		// The kernel refuses a score below the one that crib was started with. The process then keeps crib's.
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), fmt.Append(nil, *options.oomScore), 0)
	}
	if err := p.handshake(socket, options.config); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
			return nil, errInitEnded
		}
		return nil, err
	}
	return p, nil
}

// startInit starts init, and returns the socket on which it waits for its Config.
func (p *process) startInit(binary sealed.Binary, options initOptions) (*os.File, error) {
	theirs, err := p.makePipes(options.streams)
	defer closeAll(theirs[:]...)
	if err != nil {
		return nil, err
	}
	if options.cgroup != "" {
		// Init would freeze before its execve(2), and the node would wait for it: see package reaper.
		if options.cgroup.Frozen() {
			return nil, cause.WrongState.Errorf("the cgroup %s is frozen", options.cgroup)
		}
		dir, err := os.Open(string(options.cgroup))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		options.sys.UseCgroupFD, options.sys.CgroupFD = true, int(dir.Fd())
	}
	socket, theirSocket, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer theirSocket.Close()
	err = thread.Pooled(func() (err error) {
		if err := options.join(); err != nil {
			return err
		}
		attr := syscall.ProcAttr{Env: sealed.Env, Sys: &options.sys}
		p.Child, err = binary.Start(options.role, theirs, attr, append([]uintptr{theirSocket.Fd()}, options.extraFDs...)...)
		return err
	})
	if err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// makePipes makes the stdio. It keeps the node's ends in p and returns the child's.
// With a terminal the child's are all /dev/null, until init opens the terminal in their place.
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

// handshake sends init its Config, and waits until init has executed the program or failed.
// The doc comment of package initproc draws the exchange.
func (p *process) handshake(socket *os.File, config initproc.Config) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	if _, err := socket.Write(config.Bytes()); err != nil {
		return fmt.Errorf("configure init: %w", err)
	}
	// Init reads its Config up to end of file. If the socket is closed already, Receive reports that.
	_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	fds, err := fdpass.Receive(raw)
	if err != nil {
		return fmt.Errorf("read the reply of init: %w", err)
	}
	// First comes the mount namespace, if init built a root. Then comes the terminal, if there is one.
	if config.Root != "" && len(fds) > 0 {
		p.mountNamespace, fds = os.NewFile(uintptr(fds[0]), "mount namespace"), fds[1:]
	}
	if len(fds) > 0 {
		p.stdout = fdpass.Pollable(fds[0], "terminal")
		p.stdin = p.stdout
	}
	// A successful execve(2) closes the socket, and leaves the report empty.
	report, err := io.ReadAll(io.LimitReader(socket, maxReport))
	if err != nil {
		return fmt.Errorf("read the reply of init: %w", err)
	}
	failure := initproc.ParseFailure(report)
	switch {
	case failure.BadProcess:
		return cause.Invalid.Errorf("%s", failure.Message)
	case failure.Message != "":
		return errors.New(failure.Message)
	case p.terminal && p.stdout == nil, config.Root != "" && p.mountNamespace == nil:
		return errInitEnded
	}
	return nil
}

// abort undoes a start that failed: it kills the process, if there is one, and closes its files.
func (p *process) abort() {
	if p.Child != nil {
		p.Signal(syscall.SIGKILL)
		p.Wait()
	}
	closeAll(p.stdin, p.stdout, p.stderr, p.mountNamespace)
}

// followResizes applies each new size of the client's terminal, until done is closed.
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
	// Control keeps the descriptor open during the ioctl. If the terminal has closed, its size does not matter.
	_ = raw.Control(func(uintptr) { _ = pty.Setsize(p.stdout, &pty.Winsize{Rows: size.Height, Cols: size.Width}) })
}

func consoleSize(size stream.Size) *specs.Box {
	return &specs.Box{Width: uint(size.Width), Height: uint(size.Height)}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close() // harmless for a nil or closed file
	}
}
