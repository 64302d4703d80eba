package stream

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"
)

func TestIdleConnectionsMakeWayForAClient(t *testing.T) {
	address := execURL(t, cat, allStreams, func(l *limits) { l.openTimeout = time.Hour })
	var idle []net.Conn
	for range maxLobby + 1 {
		conn := must(net.Dial("tcp", must(url.Parse(address)).Host))
		defer conn.Close()
		idle = append(idle, conn)
	}
	check(t, idle[0].SetDeadline(time.Now().Add(time.Minute)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection got %v, want its end", err)
	}
	if code, _ := requestStatus(address, spdyOffer("v4.channel.k8s.io")); code != http.StatusSwitchingProtocols {
		t.Errorf("a client got %d", code)
	}
}
