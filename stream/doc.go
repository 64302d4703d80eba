// Package stream serves exec, attach and port-forward on every protocol that
// Kubernetes clients speak. It knows containers only through [Runtime].
//
// An RPC leaves a request behind and returns a URL. The client connects, the two
// agree on a protocol, and the connection becomes a session:
//
//	                    one reader                   a bounded buffer
//	                  for the session                for each stream
//	       +------+   +-----------+   stdin, upload    +-------+    +---------+
//	       |      |-->| transport |------------------->| inbox |--->|         |
//	client | wire |   | SPDY, or  |                    +-------+    | Runtime |
//	       |      |<--| WebSocket |<--------------------------------|         |
//	       +------+   +-----------+   stdout, stderr, download:     +---------+
//	                                  no buffer, the writer waits
//
// Three rules keep a session from losing bytes or hanging:
//
//   - The reader never waits for a write. Its answers, such as pongs, are posted
//     to a queue, so input flows while the client is not reading output.
//   - Neither transport has flow control, so a full inbox stops the reader.
//     It then nudges the client, since only a write shows that the client is gone.
//   - The client hangs up first. Closing a socket is not a flush: whatever the
//     client sends later draws a reset, which drops the output that is still unsent.
//
// The files, in reading order:
//
//	runtime.go             what a session needs of containers
//	server.go, tokens.go   from an RPC to a one-use URL
//	negotiate.go           from an HTTP request to a session and its transport
//	session.go             a session's goroutines and its end
//	wire.go                the socket, where every byte of a session passes
//	pace.go                a faster upload, by reading later
//	inbox.go               buffered input and back-pressure
//	command.go             exec and attach, with status.go and resize.go
//	forward.go             one forwarded connection
//	spdy.go                SPDY frames, adapted in spdy_command.go and spdy_forward.go
//	websocket.go           WebSocket messages and the tunnel, adapted in websocket_channels.go
//	interference.go        throttling and cutting the wire, on purpose
//	observer.go            what a trace hears of a session, decoded in observer_frames.go
//	limits.go              every bound
package stream
