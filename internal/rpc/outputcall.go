package rpc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"crib/internal/cause"
)

// OutputCall names a call whose handler writes to the caller's stdout and stderr, so that the server holds none
// of that output. The reply is a run of frames, and the last of them is a fileReply in JSON:
//
//	| kind (8) | length (32) | data |
type OutputCall[Req, Res any] string

// The kinds of frame.
const (
	stdoutFrame = iota
	stderrFrame
	replyFrame
)

const frameHeaderSize = 5

// Do makes the call. While a writer blocks, so does the handler's.
func (call OutputCall[Req, Res]) Do(
	ctx context.Context, c *Client, request Req, stdout, stderr io.Writer,
) (none Res, _ error) {
	body, err := post(ctx, c, string(call), request)
	if err != nil {
		return none, err
	}
	defer body.Close()
	var header [frameHeaderSize]byte
	buffer := make([]byte, 8<<10)
	for {
		if _, err := io.ReadFull(body, header[:]); err != nil {
			return none, fmt.Errorf("read the %s reply: %w", call, err)
		}
		data := io.LimitReader(body, int64(binary.BigEndian.Uint32(header[1:])))
		switch header[0] {
		case stdoutFrame:
			_, err = io.CopyBuffer(stdout, data, buffer)
		case stderrFrame:
			_, err = io.CopyBuffer(stderr, data, buffer)
		default:
			return call.readReply(body)
		}
		if err != nil {
			return none, err
		}
	}
}

// readReply reads the body to its end, which lets net/http use the connection again.
func (call OutputCall[Req, Res]) readReply(body io.Reader) (Res, error) {
	var result fileReply[Res]
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	if err != nil {
		return result.Reply, fmt.Errorf("read the %s reply: %w", call, err)
	}
	return result.Reply, result.Error.Err()
}

// Handle serves the call. The writers may be used at the same time, and fail once the handler has returned.
func (call OutputCall[Req, Res]) Handle(
	mux *http.ServeMux, handler func(ctx context.Context, request Req, stdout, stderr io.Writer) (Res, error),
) {
	route(mux, string(call), func(ctx context.Context, w http.ResponseWriter, request Req) {
		out := &frames{w: w}
		defer out.close()
		reply, err := handler(ctx, request, frameWriter{out, stdoutFrame}, frameWriter{out, stderrFrame})
		out.close()
		last := frameWriter{&frames{w: w}, replyFrame}
		_ = json.NewEncoder(last).Encode(fileReply[Res]{reply, cause.Export(err)}) // fails only if the caller has gone
	})
}

// frames is the body of one reply.
type frames struct {
	mu sync.Mutex
	w  io.Writer // nil once closed
}

func (f *frames) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.w = nil
}

// frameWriter makes a frame of each Write.
type frameWriter struct {
	*frames
	kind byte
}

func (f frameWriter) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.w == nil {
		return 0, io.ErrClosedPipe
	}
	if _, err := f.w.Write(binary.BigEndian.AppendUint32([]byte{f.kind}, uint32(len(data)))); err != nil {
		return 0, err
	}
	return f.w.Write(data)
}
