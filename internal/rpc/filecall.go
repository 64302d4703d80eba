package rpc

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

	"crib/internal/cause"
	"crib/internal/fdpass"
	"crib/internal/guard"
)

// FileCall names a call that also passes open files, and signals while it runs.
// HTTP can do neither, so after the request the two ends use the bare socket:
//
//	client                        server
//	POST, with the request --->
//	                       <---   200, and it takes the connection from net/http
//	the descriptors        --->   calls the handler
//	a byte for each signal --->
//	                       <---   a fileReply
type FileCall[Req, Res any] string

type fileReply[Res any] struct {
	Reply Res
	Error *cause.Remote
}

// FileHandler serves a FileCall, and must close fds. Its context ends when the caller hangs up.
type FileHandler[Req, Res any] func(
	ctx context.Context, request Req, fds []int, signals <-chan syscall.Signal,
) (Res, error)

// ErrNoReply is wrapped when the server hangs up in the middle of a FileCall.
var ErrNoReply = errors.New("no reply")

// Do makes the call, and passes on what comes from signals, which may be nil.
func (call FileCall[Req, Res]) Do(
	ctx context.Context, c *Client, request Req, files []*os.File, signals <-chan os.Signal,
) (Res, error) {
	var result fileReply[Res]
	conn, err := c.dial(ctx)
	if err != nil {
		return result.Reply, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, guard.Func(func() { conn.Close() }))
	if err := call.send(ctx, conn, request, files); err != nil {
		return result.Reply, fmt.Errorf("send the %s request: %w", call, err)
	}
	guard.Go(func() { sendSignals(ctx, conn, signals) })
	if err := json.NewDecoder(conn).Decode(&result); err != nil {
		return result.Reply, fmt.Errorf("%w: %w", ErrNoReply, err)
	}
	return result.Reply, result.Error.Err()
}

func (call FileCall[Req, Res]) send(ctx context.Context, conn *net.UnixConn, request Req, files []*os.File) error {
	httpRequest, err := newRequest(ctx, string(call), request)
	if err != nil {
		return err
	}
	if err := httpRequest.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), httpRequest)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return readError(string(call), reply.Body)
	}
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	_, _, err = conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

func sendSignals(ctx context.Context, conn net.Conn, signals <-chan os.Signal) {
	for {
		select {
		case sig := <-signals:
			_, _ = conn.Write([]byte{byte(sig.(syscall.Signal))}) // if the server has gone, Do finds out
		case <-ctx.Done():
			return
		}
	}
}

// Handle serves the call.
func (call FileCall[Req, Res]) Handle(mux *http.ServeMux, handler FileHandler[Req, Res]) {
	route(mux, string(call), func(ctx context.Context, w http.ResponseWriter, request Req) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			writeError(w, err)
			return
		}
		defer conn.Close()
		reply, err := handler.serve(ctx, conn.(*net.UnixConn), request)
		_ = json.NewEncoder(conn).Encode(fileReply[Res]{reply, cause.Export(err)})
	})
}

func (handler FileHandler[Req, Res]) serve(ctx context.Context, conn *net.UnixConn, request Req) (none Res, _ error) {
	if _, err := conn.Write([]byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")); err != nil {
		return none, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return none, err
	}
	fds, err := fdpass.Receive(raw)
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := make(chan syscall.Signal)
	guard.Go(func() {
		defer cancel()
		receiveSignals(ctx, conn, signals)
	})
	return handler(ctx, request, fds, signals)
}

// receiveSignals returns when the caller hangs up.
func receiveSignals(ctx context.Context, conn net.Conn, signals chan<- syscall.Signal) {
	sig := make([]byte, 1)
	for {
		if _, err := conn.Read(sig); err != nil {
			return
		}
		select {
		case signals <- syscall.Signal(sig[0]):
		case <-ctx.Done():
			return
		}
	}
}
