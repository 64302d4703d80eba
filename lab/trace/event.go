// Package trace is one timeline of what a sandbox does: each CRI call, the steps
// taken for it, and the frames of the session that it leads to.
//
//	server --Recorder--> Hub, in the node --Events--> crib trace
//	  the node's steps and streams, and --^
//	  what the other roles Publish
//
// Read event.go first, then hub.go.
package trace

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"crib/lab/redact"
)

// Version is the version of the Event format, which docs/trace.md describes. Fields and
// kinds may be added within a version, but never changed.
const Version = 1

// Kind says what an event is, and so which fields it has.
type Kind string

const (
	Call    Kind = "call"    // a CRI request
	Reply   Kind = "reply"   // its response or error
	Step    Kind = "step"    // something that crib did or saw
	Session Kind = "session" // the upgrade of a streaming URL, or the end of its session
	Frame   Kind = "frame"   // one frame of a session
	Fault   Kind = "fault"   // a fault rule took effect
	Node    Kind = "node"    // something happened to the whole node, such as a reboot
	Missed  Kind = "missed"  // the reader was too slow for some events

	Message Kind = "message" // one message of a streamed call
	Process Kind = "process" // the kubelet, the CRI server or the sandbox started or ended, or time jumped
	Object  Kind = "object"  // a pod or the node changed in the API server
	Notice  Kind = "event"   // a Kubernetes Event
	Log     Kind = "log"     // a line of the kubelet's log
)

// The Actions of a Step.
const (
	Namespaces = "namespaces"
	Address    = "address"
	Released   = "released"
	Mounted    = "mounted"
	Unmounted  = "unmounted"
	Started    = "started" // a container's main process
	Exited     = "exited"
	Unanswered = "unanswered" // the server ended during the call
	Answered   = "answered"   // what a plugin itself replied to a call that a fault has hit

	// These are of a session.
	ExecStarted = "exec-started"
	ExecExited  = "exec-exited"
	Attached    = "attached"
	Detached    = "detached"
	Dialled     = "dialled"
)

// The Actions of a Process.
const (
	KubeletStarted = "kubelet-started"
	KubeletEnded   = "kubelet-ended"
	ServerStarted  = "server-started"
	ServerEnded    = "server-ended"
	NodeStopped    = "node-stopped" // an added one
	SandboxStopped = "sandbox-stopped"
	Jumped         = "time-jumped"
	Arrived        = "fast-forwarded"
)

// The Action of a Node is an event.Name, or one of these, which are parts of a reboot.
const (
	PrepareForShutdown = "prepare-for-shutdown"
	Boot               = "boot"
)

// The Actions of an Object.
const (
	Added    = "added"
	Status   = "status"
	Deleting = "deleting"
	Deleted  = "deleted"
)

// Party is the sender or the receiver of an event: one column of the sequence diagram.
type Party string

const (
	API       Party = "api"
	Client    Party = "client"
	Server    Party = "server"
	Streams   Party = "streams"
	Container Party = "container"
)

// UsersShell is the Caller of a call from outside the sandbox, whose process is not visible in this PID namespace.
const UsersShell = "your shell"

// Kubelet is the Caller of a call from the kubelet, whatever its binary is named.
const Kubelet = "kubelet"

// Scope ties an event to a call, and to what that call is about. A session has
// the scope of the call that issued its URL.
type Scope struct {
	Node          string `json:"node,omitempty"`
	Call          uint64 `json:"call,omitempty"`
	Method        string `json:"method,omitempty"`
	Caller        string `json:"caller,omitempty"`
	Plugin        string `json:"plugin,omitempty"` // the plugin that is called, or none for the runtime
	Pod           string `json:"pod,omitempty"`
	PodName       string `json:"podName,omitempty"`
	Namespace     string `json:"namespace,omitempty"`
	Container     string `json:"container,omitempty"`
	ContainerName string `json:"containerName,omitempty"`
	Image         string `json:"image,omitempty"` // the container's, or the one that the call names
	Probe         bool   `json:"probe,omitempty"` // the call is the kubelet's exec probe
}

// Event is one line of "crib trace -o json".
type Event struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`
	From    Party     `json:"from,omitempty"`
	To      Party     `json:"to,omitempty"`
	Scope
	// Text is a summary for people. Its wording may change.
	Text string `json:"text,omitempty"`

	// Action says what happened, for programs. For a Kubernetes Event it is the reason.
	Action string `json:"action,omitempty"`
	// Failed marks bad news that has no Code, such as a Warning event or an exit code other than 0.
	Failed   bool     `json:"failed,omitempty"`
	ExitCode *int     `json:"exitCode,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	// Rule is the id of the fault rule that took effect, which may have a name.
	Rule     int    `json:"rule,omitempty"`
	RuleName string `json:"ruleName,omitempty"`
	// Faulted marks the reply to a call that a rule has hit.
	Faulted bool `json:"faulted,omitempty"`

	// Polling marks a read-only call from a program that repeats it, such as the kubelet,
	// and also its reply, unless that is an error.
	Polling bool `json:"polling,omitempty"`
	// Message is the request or response, in protobuf's JSON form.
	Message json.RawMessage `json:"message,omitempty"`
	Code    string          `json:"code,omitempty"`
	TookMS  float64         `json:"tookMs,omitempty"`

	// JumpedMS is how much of the time since the last such event was jumped over.
	JumpedMS float64 `json:"jumpedMs,omitempty"`

	Upgrade *Upgrade   `json:"upgrade,omitempty"`
	Frame   *FrameInfo `json:"frame,omitempty"`
	// Payload is the start of a frame's data or an ExecSync's output, for a reader who asked for payloads.
	Payload []byte `json:"payload,omitempty"`
	Missed  int    `json:"missed,omitempty"`

	// Secrets says that the event is not redacted.
	Secrets bool `json:"secrets,omitempty"`
	// Unredacted replaces Message for a reader who asked for secrets. It never leaves the node under this name.
	Unredacted json.RawMessage `json:"unredacted,omitempty"`
}

// Change is one field of an object's status. From or To is empty if the field did not exist.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// MaxPayload is how much of a frame or an output an event keeps.
const MaxPayload = 4 << 10

// Upgrade is the HTTP exchange that opens a session. The event for the request has the
// protocols offered, and the event for the response has the status and the protocol chosen.
type Upgrade struct {
	HTTPMethod string   `json:"httpMethod,omitempty"`
	Transport  string   `json:"transport"` // spdy or websocket
	Offered    []string `json:"offered,omitempty"`
	Status     int      `json:"status,omitempty"`
	Chosen     string   `json:"chosen,omitempty"`
}

// FrameInfo is one decoded frame or message.
type FrameInfo struct {
	// Type is open, accept, data, resize, status, close, reset, ping, pong, control or goodbye.
	Type string `json:"type"`
	// Transport is spdy, websocket, or tunnel for SPDY inside WebSocket.
	Transport string `json:"transport"`
	// Stream is stdin, stdout, stderr, error, resize or data.
	Stream   string `json:"stream,omitempty"`
	StreamID uint32 `json:"streamId,omitempty"` // in SPDY
	Channel  *uint8 `json:"channel,omitempty"`  // in WebSocket
	Size     int    `json:"size"`               // of the data, without framing
	Lost     int    `json:"lost,omitempty"`     // about how much of it a fault has cut off
	// Port and RequestID pair the two streams of a forwarded connection.
	Port      uint16 `json:"port,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	// Header is the framing as it is on the wire: SPDY's first eight bytes, or WebSocket's channel byte or close signal.
	Header []byte `json:"header,omitempty"`
}

// IsFailure reports whether the event is bad news.
func (e *Event) IsFailure() bool {
	return e.Failed || e.Code != "" && e.Code != "OK" || e.Upgrade != nil && e.Upgrade.Status >= http.StatusBadRequest
}

// IsRoutine reports whether e is part of a poll or a probe that went well. Views fold those into a count.
func (e *Event) IsRoutine() bool {
	return e.Polling || e.Probe && (e.Kind == Call || e.Kind == Reply) && !e.IsFailure() && !e.Faulted
}

// HasSecrets reports whether e may hold unredacted data. Older traces lack the field Secrets, so it also looks for an
// environment variable that is not redacted.
func (e *Event) HasSecrets() bool {
	inClear := bytes.Contains(e.Message, []byte(`"envs":`)) && !bytes.Contains(e.Message, []byte(redact.Mark))
	return e.Secrets || len(e.Payload) > 0 || inClear
}

// IsHighVolume reports whether e is of a frequent kind, which must not crowd the others out.
func (e *Event) IsHighVolume() bool { return e.IsRoutine() || e.Kind == Frame }
