package stream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"time"
)

func TestInboxKeepsOrderAtAnySizes(t *testing.T) {
	t.Parallel()
	s := new(Server).newSession(request{})
	s.lastProbe = time.Now().Add(time.Hour) // there is no wire to probe
	b, want := newInbox(s, minBuffer, 0), noise(8<<20)
	go func() {
		defer b.end()
		random := rand.New(rand.NewPCG(1, 2))
		for rest := want; len(rest) > 0; {
			n := min(len(rest), random.IntN(1<<random.IntN(20)))
			_ = b.put(rest[:n])
			rest = rest[n:]
		}
	}()
	var got bytes.Buffer
	must(io.CopyBuffer(struct{ io.Writer }{&got}, io.LimitReader(b, 1<<20), make([]byte, 999)))
	must(b.WriteTo(&got))
	sameBytes(t, got.Bytes(), want)
	if n := s.buffered.Load(); n != 0 {
		t.Fatalf("%d bytes are still counted", n)
	}
}

func TestInboxesShareTheSessionsLimit(t *testing.T) {
	t.Parallel()
	s := new(Server).newSession(request{})
	block := make([]byte, forwardBuffer+1)
	first := newInbox(s, forwardBuffer, 0)
	if n := first.fill(block); n != forwardBuffer {
		t.Fatalf("one inbox took %d bytes", n)
	}
	s.buffered.Add(sessionBuffer - forwardBuffer)
	second := newInbox(s, forwardBuffer, 0)
	if n := second.fill(block); n != minBuffer {
		t.Fatalf("an inbox of a full session took %d bytes", n)
	}

	first.end()
	first.abort(errAbandoned)
	if _, err := first.Read(block); !errors.Is(err, errAbandoned) {
		t.Fatalf("input that was dropped ended in %v", err)
	}
	if second.fill(block) == 0 {
		t.Fatal("the dropped input still counts")
	}
}
