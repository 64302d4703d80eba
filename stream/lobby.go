package stream

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// lobby holds the connections that are not yet sessions. Any local user or host-network pod can open one without
// a token, so their number is bounded. The oldest makes way, since a real client upgrades at once.
type lobby struct {
	mu    sync.Mutex
	conns []net.Conn // oldest first
}

// track is an http.Server's ConnState.
func (l *lobby) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch state {
	case http.StateNew:
		if len(l.conns) == maxLobby {
			l.conns[0].Close()
			l.conns = slices.Delete(l.conns, 0, 1)
		}
		l.conns = append(l.conns, conn)
	case http.StateHijacked, http.StateClosed:
		l.conns = slices.DeleteFunc(l.conns, func(other net.Conn) bool { return other == conn })
	case http.StateActive, http.StateIdle:
	}
}
