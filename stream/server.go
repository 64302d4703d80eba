package stream

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"

	"crib/internal/cause"
)

var (
	// ErrInvalid marks a request that no client could be served for.
	ErrInvalid = cause.Invalid.Errorf("invalid streaming request")
	// ErrTooManyPending marks a request refused because too many URLs are unused.
	ErrTooManyPending = cause.Exhausted.Errorf("too many streaming URLs are waiting for their clients")
)

// Streams says which streams the client of an exec or attach wants.
type Streams struct{ Stdin, Stdout, Stderr, TTY bool }

// Server hands out one-use URLs and serves the sessions behind them.
type Server struct {
	hooks   Hooks
	baseURL string
	limits  limits
	tokens  *tokens
}

// Hooks is the code outside this package that a session calls. Every field must be set.
type Hooks struct {
	Runtime  Runtime
	Observer Observer
	// Interfere is asked at each upgrade, to SPDY or WebSocket.
	Interfere func(transport string) Interference
}

// NewServer returns a server whose URLs start with baseURL, such as "http://127.0.0.1:41234".
func NewServer(runtime Runtime, baseURL string) *Server {
	return &Server{
		hooks:   Hooks{runtime, noObserver{}, func(string) Interference { return Interference{} }},
		baseURL: strings.TrimSuffix(baseURL, "/"),
		limits:  defaultLimits,
		tokens:  &tokens{pending: map[string]pendingRequest{}},
	}
}

// With returns the same server, but the URLs that it issues have these hooks.
func (s *Server) With(hooks Hooks) *Server {
	with := *s
	with.hooks = hooks
	return &with
}

// Serve accepts clients until l is closed, which leaves open sessions running.
// It may be called for several listeners at once.
func (s *Server) Serve(l net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{kind}/{token}", s.connect)
	mux.HandleFunc("POST /{kind}/{token}", s.connect)
	server := &http.Server{
		Handler:        mux,
		ReadTimeout:    s.limits.openTimeout, // hijacking the connection clears both deadlines
		WriteTimeout:   s.limits.openTimeout,
		MaxHeaderBytes: maxHTTPHeader,
		ConnState:      new(lobby).track,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	return server.Serve(l)
}

// ExecURL returns the URL at which a client can run command in a container.
func (s *Server) ExecURL(containerID string, command []string, streams Streams) (string, error) {
	return s.url(request{kind: kindExec, target: containerID, command: slices.Clone(command), streams: streams})
}

// AttachURL returns the URL at which a client can join a container's stdio.
func (s *Server) AttachURL(containerID string, streams Streams) (string, error) {
	return s.url(request{kind: kindAttach, target: containerID, streams: streams})
}

// PortForwardURL returns the URL at which a client can reach a pod's ports. Only
// the older WebSocket channels use the list; other clients name a port for each connection.
func (s *Server) PortForwardURL(podID string, ports []int32) (string, error) {
	req := request{kind: kindPortForward, target: podID}
	for _, port := range ports {
		if port < 1 || port > math.MaxUint16 {
			return "", req.invalid(fmt.Sprintf("port %d is not between 1 and 65535", port))
		}
		req.ports = append(req.ports, uint16(port))
	}
	return s.url(req)
}

func (s *Server) url(req request) (string, error) {
	if err := req.validate(); err != nil {
		return "", err
	}
	req.Hooks = s.hooks
	token, err := s.tokens.issue(req, s.limits.tokenLifetime)
	if err != nil {
		return "", err
	}
	return s.baseURL + "/" + string(req.kind) + "/" + token, nil
}

func (r request) validate() error {
	switch {
	case r.target == "":
		return r.invalid("the id is empty")
	case r.kind == kindPortForward:
		return nil
	case r.kind == kindExec && len(r.command) == 0:
		return r.invalid("the command is empty")
	case !r.streams.Stdin && !r.streams.Stdout && !r.streams.Stderr:
		return r.invalid("one of stdin, stdout and stderr must be set")
	case r.streams.TTY && r.streams.Stderr:
		return r.invalid("tty and stderr cannot both be set, since a terminal has one output")
	}
	return nil
}

func (r request) invalid(why string) error {
	return fmt.Errorf("%w: %s %q: %s", ErrInvalid, r.kind, r.target, why)
}
