package stream

import "time"

// Limits on counts and bytes. docs/streaming.md states them for users.
const (
	maxPendingTokens = 1000
	maxHTTPHeader    = 64 << 10

	maxControlFrame = 16 << 10 // a SPDY frame that is not data
	maxSPDYHeaders  = 32
	maxSPDYField    = 4 << 10
	maxPosted       = 1 << 20 // replies that wait for a client that does not read
	maxPayload      = 256 << 10
	maxResizeObject = 1 << 10

	maxForwards      = 1024 // connections at once in a port-forward session
	maxRetiredLabels = 256  // names of ended SPDY streams, kept for the observer
	maxLegacyPorts   = 32   // in base64, a channel's number must stay an ASCII character

	// An inbox may always hold minBuffer. That of a forwarded connection may hold
	// forwardBuffer, while the whole session is below sessionBuffer.
	minBuffer     = 256 << 10
	forwardBuffer = 16 << 20
	sessionBuffer = 128 << 20
)

const (
	nudgeInterval = 400 * time.Millisecond
	closeGrace    = time.Second // for the last bytes of a session that is over
)

// limits are the bounds that take time to reach. Each server has its own copy.
type limits struct {
	token     time.Duration // from the RPC to the connection
	open      time.Duration // for a client's HTTP header, and for the streams it must open
	firstSize time.Duration // for a terminal's first size
	stall     time.Duration // for a pod to take any of a full buffer
	halfClose time.Duration // from a forwarded connection's first FIN to its end
	linger    time.Duration // for a client to take the last output and hang up

	// client-go may abandon a download with the same FIN that means a half-close,
	// and then drops what we send without a word. Only a bound ends that.
	afterHalfClose int // bytes
}

var defaultLimits = limits{
	token:     time.Minute,
	open:      30 * time.Second,
	firstSize: 200 * time.Millisecond,
	stall:     4 * time.Second,
	halfClose: time.Hour,
	linger:    10 * time.Minute,

	afterHalfClose: 1 << 30,
}
