package stream

import "time"

// Limits on counts and bytes. docs/streaming.md states them for users.
const (
	maxPendingTokens = 1000
	maxLobby         = maxPendingTokens // connections on one listener that have not upgraded
	maxHTTPHeader    = 64 << 10

	maxControlFrame = 16 << 10 // a SPDY frame that is not data
	maxSPDYHeaders  = 32
	maxSPDYField    = 4 << 10
	maxQueued       = 1 << 20 // bytes of replies queued for a client that does not read
	maxPayload      = 256 << 10
	maxResizeObject = 1 << 10

	maxForwards    = 1024 // connections at once in a port-forward session
	maxEndedLabels = 256  // names of ended SPDY streams, kept for the observer
	maxLegacyPorts = 32   // in base64, a channel's number must stay an ASCII character

	// An inbox may always hold minBuffer. That of a forwarded connection may hold
	// forwardBuffer, while the whole session is below sessionBuffer.
	minBuffer     = 256 << 10
	forwardBuffer = 16 << 20
	sessionBuffer = 128 << 20
)

const (
	probeInterval = 400 * time.Millisecond
	closeGrace    = time.Second // for the last bytes of a session that is over
)

// limits are the bounds that take long to reach. Each server has its own copy, so that tests can lower them.
type limits struct {
	tokenLifetime    time.Duration // from the RPC to the connection
	openTimeout      time.Duration // for a client's HTTP header, and for the streams it must open
	firstSizeTimeout time.Duration // for a terminal's first size
	stallTimeout     time.Duration // for a pod to take any of a full buffer
	halfCloseTimeout time.Duration // from a forwarded connection's first FIN to its end
	lingerTimeout    time.Duration // for a client to take the last output and hang up

	// client-go may abandon a download with the same FIN that means a half-close, and then
	// silently discards what we send. Without this limit, an endless download would never stop.
	afterHalfClose int // bytes
}

var defaultLimits = limits{
	tokenLifetime:    time.Minute,
	openTimeout:      30 * time.Second,
	firstSizeTimeout: 200 * time.Millisecond,
	stallTimeout:     4 * time.Second,
	halfCloseTimeout: time.Hour,
	lingerTimeout:    10 * time.Minute,

	afterHalfClose: 1 << 30,
}
