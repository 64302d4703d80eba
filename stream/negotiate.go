package stream

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// protocol is one version of a Kubernetes streaming protocol, and the features that it has.
type protocol struct {
	name        string
	resize      bool
	statusJSON  bool // the error stream holds a status, not text
	closeSignal bool // a WebSocket client can end stdin without hanging up
	base64      bool
	tunnel      bool // SPDY inside a WebSocket
}

// The empty name is for a WebSocket client that offers nothing.
var (
	spdyCommandProtocols = []protocol{
		{name: "v5.channel.k8s.io", resize: true, statusJSON: true},
		{name: "v4.channel.k8s.io", resize: true, statusJSON: true},
		{name: "v3.channel.k8s.io", resize: true},
		{name: "v2.channel.k8s.io"},
		{name: "channel.k8s.io"},
	}
	wsCommandProtocols = []protocol{
		{name: "v5.channel.k8s.io", resize: true, statusJSON: true, closeSignal: true},
		{name: "v4.channel.k8s.io", resize: true, statusJSON: true},
		{name: "v4.base64.channel.k8s.io", resize: true, statusJSON: true, base64: true},
		{name: "channel.k8s.io", resize: true},
		{name: "base64.channel.k8s.io", resize: true, base64: true},
		{name: "", resize: true},
	}
	spdyForwardProtocols = []protocol{{name: "portforward.k8s.io"}}
	wsForwardProtocols   = []protocol{
		{name: "SPDY/3.1+portforward.k8s.io", tunnel: true},
		{name: "v4.channel.k8s.io"},
		{name: "v4.base64.channel.k8s.io", base64: true},
		{name: ""},
	}
)

const unknownToken = "this streaming URL is unknown, used or expired: each works once, within a minute"

// connect turns a request into a session. The token is consumed only once a protocol
// is agreed, so a client that was refused can try another.
func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	req, ok := s.tokens.find(r.PathValue("token"))
	if !ok {
		http.Error(w, unknownToken, http.StatusNotFound)
		return
	}
	offer := readOffer(r)
	req.Observer.Offered(offer)
	w = &answerWriter{ResponseWriter: w, observer: req.Observer, offer: offer}
	switch {
	case req.kind != kind(r.PathValue("kind")):
		http.Error(w, unknownToken, http.StatusNotFound)
	case !httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade"):
		http.Error(w, "a streaming URL needs Connection: Upgrade, to SPDY/3.1 or websocket", http.StatusBadRequest)
	case offer.Transport == "":
		reason := fmt.Sprintf("cannot upgrade to %q, only to SPDY/3.1 or websocket", r.Header["Upgrade"])
		http.Error(w, reason, http.StatusBadRequest)
	default:
		s.upgrade(w, r, req, offer)
	}
}

// protocolHeaders names, for each transport, the header in which the client offers protocols and the server picks one.
var protocolHeaders = map[string]string{SPDY: "X-Stream-Protocol-Version", WebSocket: "Sec-WebSocket-Protocol"}

func readOffer(r *http.Request) Offer {
	offer := Offer{HTTPMethod: r.Method}
	switch upgrade := r.Header["Upgrade"]; {
	case httpguts.HeaderValuesContainsToken(upgrade, "websocket"):
		offer.Transport = WebSocket
	case httpguts.HeaderValuesContainsToken(upgrade, "SPDY/3.1"):
		offer.Transport = SPDY
	}
	offer.Protocols = splitOffers(r.Header.Values(protocolHeaders[offer.Transport]))
	return offer
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, req request, offer Offer) {
	session := s.newSession(req)
	defer session.end(errClientGone)
	session.interference = req.Interfere(offer.Transport)
	switch {
	case session.interference.Refuse != "":
		http.Error(w, session.interference.Refuse, http.StatusForbidden)
	case offer.Transport == WebSocket:
		s.connectWebSocket(w, r, session, offer.Protocols)
	default:
		s.connectSPDY(w, r, session, offer.Protocols)
	}
}

func (s *Server) connectSPDY(w http.ResponseWriter, r *http.Request, session *session, offers []string) {
	versionHeader := protocolHeaders[SPDY]
	known := spdyCommandProtocols
	if session.kind == kindPortForward {
		known = spdyForwardProtocols
	}
	if len(offers) == 0 {
		http.Error(w, "an upgrade to SPDY needs the header "+versionHeader, http.StatusBadRequest)
		return
	}
	p, ok := negotiate(w, offers, known)
	if !ok {
		return
	}
	if !s.consume(w, r) {
		return
	}
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", "SPDY/3.1")
	w.Header().Set(versionHeader, p.name)
	w.WriteHeader(http.StatusSwitchingProtocols)
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		slog.Warn("upgrade to SPDY failed", "kind", session.kind, "id", session.target, "error", err)
		return
	}

	// The client drops any bytes that arrive along with the 101 response, so send no frame before its first.
	session.protocol = p
	session.wire, session.probeFrame = newWire(session, socket, buffered.Reader), spdyProbe
	session.run(func() {
		conn := newSPDYConn(session, session.wire, SPDY)
		if session.kind == kindPortForward {
			session.serveSPDYForward(conn)
		} else {
			session.serveCommand(&spdyCommand{conn: conn})
		}
	})
}

func (s *Server) connectWebSocket(w http.ResponseWriter, r *http.Request, session *session, offers []string) {
	known := wsCommandProtocols
	if session.kind == kindPortForward {
		known = wsForwardProtocols
	}
	if len(offers) == 0 {
		offers = []string{""}
	}
	p, ok := negotiate(w, offers, known)
	if !ok {
		return
	}
	if n := len(session.ports); session.kind == kindPortForward && !p.tunnel && (n == 0 || n > maxLegacyPorts) {
		reason := fmt.Sprintf("this protocol needs 1 to %d ports in the PortForward call, which had %d", maxLegacyPorts, n)
		http.Error(w, reason, http.StatusBadRequest)
		return
	}
	if !s.consume(w, r) {
		return
	}
	session.protocol = p
	ws, err := acceptWebSocket(session, w, r, p.name)
	if err != nil {
		slog.Warn("upgrade to WebSocket failed", "kind", session.kind, "id", session.target, "error", err)
		return
	}
	defer func() { _ = ws.library.CloseNow() }()
	session.run(func() {
		switch {
		case p.tunnel:
			session.serveSPDYForward(newSPDYConn(session, tunnel{ws}, Tunnel))
			ws.sendClose(session.closeCode())
		case session.kind == kindPortForward:
			session.serveChannelForward(channels{ws, p.base64})
		default:
			session.serveCommand(wsCommand{channels{ws, p.base64}})
		}
	})
}

// consume uses up the request's token, or answers 404 if it has just been used or has expired.
func (s *Server) consume(w http.ResponseWriter, r *http.Request) bool {
	ok := s.tokens.consume(r.PathValue("token"))
	if !ok {
		http.Error(w, unknownToken, http.StatusNotFound)
	}
	return ok
}

// negotiate picks the client's first offer that is known. If there is none, it answers 403 and lists the known ones.
func negotiate(w http.ResponseWriter, offers []string, known []protocol) (protocol, bool) {
	for _, offer := range offers {
		if i := slices.IndexFunc(known, func(p protocol) bool { return p.name == offer }); i >= 0 {
			return known[i], true
		}
	}
	var names []string
	for _, p := range known {
		if p.name != "" {
			names = append(names, p.name)
		}
	}
	w.Header()["X-Accepted-Stream-Protocol-Versions"] = names
	http.Error(w, fmt.Sprintf("the client offers %q, but this URL speaks %q", offers, names), http.StatusForbidden)
	return protocol{}, false
}

// splitOffers reads a header that may be repeated, comma-separated, or both.
func splitOffers(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}
