package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"crib/internal/fdpass"
)

// Shell is the one request that outgrows HTTP, since it passes descriptors:
//
//	command                       node
//	POST, with a Command   --->
//	                       <---   200, and the connection is taken over
//	stdin, stdout, stderr  --->   starts the process
//	a byte for each signal --->
//	                       <---   a shellResult
const shellName = "Shell"

// Command is a program to run in the sandbox. It is in bytes because JSON would
// mend text that is not UTF-8.
type Command struct {
	Path, Dir []byte
	Args, Env [][]byte
	// Terminal makes stdin the controlling terminal.
	Terminal bool
}

type shellResult struct {
	ExitCode int
	Error    string
}

// Shell runs command on the given stdio, passes on signals, and returns its exit code.
func (c *Client) Shell(ctx context.Context, command Command, stdio [3]*os.File, signals <-chan os.Signal) (int, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := handOver(ctx, conn, command, stdio); err != nil {
		return 0, fmt.Errorf("hand the command to the node: %w", err)
	}
	go func() {
		for sig := range signals {
			_, _ = conn.Write([]byte{byte(sig.(syscall.Signal))})
		}
	}()
	var result shellResult
	if err := json.NewDecoder(conn).Decode(&result); err != nil {
		return 0, errors.New("the sandbox stopped before the command ended")
	}
	if result.Error != "" {
		return 0, errors.New(result.Error)
	}
	return result.ExitCode, nil
}

func handOver(ctx context.Context, conn *net.UnixConn, command Command, stdio [3]*os.File) error {
	request, err := newRequest(ctx, shellName, command)
	if err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return err
	}
	reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return errors.New(reply.Status)
	}
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(stdio[0].Fd()), int(stdio[1].Fd()), int(stdio[2].Fd())), nil)
	return err
}

// ShellHandler runs a command and returns its exit code. It owns stdio. The
// channel is closed when the caller hangs up.
type ShellHandler func(command Command, stdio []int, signals <-chan syscall.Signal) (int, error)

// Handle serves Client.Shell.
func (handler ShellHandler) Handle(mux *http.ServeMux) {
	route(mux, shellName, func(_ context.Context, w http.ResponseWriter, command Command) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			fail(w, err)
			return
		}
		defer conn.Close()
		var result shellResult
		if result.ExitCode, err = handler.serve(conn.(*net.UnixConn), command); err != nil {
			result.Error = err.Error()
		}
		_ = json.NewEncoder(conn).Encode(result)
	})
}

func (handler ShellHandler) serve(conn *net.UnixConn, command Command) (int, error) {
	if _, err := conn.Write([]byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")); err != nil {
		return 0, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	stdio, err := fdpass.Receive(raw)
	if err != nil {
		return 0, err
	}
	signals, done := make(chan syscall.Signal), make(chan struct{})
	defer close(done)
	go func() {
		defer close(signals)
		for sig := make([]byte, 1); ; {
			if _, err := conn.Read(sig); err != nil {
				return
			}
			select {
			case signals <- syscall.Signal(sig[0]):
			case <-done:
			}
		}
	}()
	return handler(command, stdio, signals)
}
