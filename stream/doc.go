// Package stream serves exec, attach and port-forward on every protocol that
// Kubernetes clients speak. It knows containers only through [Runtime]. Read runtime.go first.
//
// The CRI's Exec, Attach and PortForward calls carry no data. Each stores its request and
// returns a URL. The client connects to that, the two agree on a protocol, and the
// connection becomes a session:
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
//   - The reader never waits for a write. Its replies, such as pongs, go into
//     a queue, so input flows while the client is not reading output.
//   - Neither transport has flow control, so a full inbox stops the reader.
//     It then sends probes, since only a failed write can show that the client is gone.
//   - The client hangs up first. If the server closed first, any later byte from the
//     client would cause a TCP reset, which drops the output that is still unsent.
//
// The files, in reading order:
//
//	runtime.go             what a session needs of containers
//	server.go, tokens.go   from an RPC to a one-use URL
//	negotiate.go           from an HTTP request to a session and its transport
//	session.go             a session's goroutines and its end
//	wire.go                the socket, where every byte of a session passes
//	pace.go                short pauses in reading, which make an upload faster
//	inbox.go               buffered input and back-pressure
//	command.go             exec and attach, with status.go and resize.go
//	forward.go             one forwarded connection
//	spdy.go                SPDY frames, adapted in spdy_command.go and spdy_forward.go
//	websocket.go           WebSocket messages and the tunnel, adapted in websocket_channels.go
//	interference.go        throttling and cutting the wire, on purpose
//	observer.go            what a session reports to a trace, decoded in observer_frames.go
//	limits.go              every size limit and timeout
package stream
