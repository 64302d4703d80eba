package cri

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestBlocksBehaveAsOneSlice(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var got blocks
	var want []byte
	for range 200 {
		size := max(0, random.IntN(3)*blockSize+random.IntN(3)-1)
		if random.IntN(2) == 0 {
			data := make([]byte, size)
			_, _ = source.Read(data)
			got.add(data)
			want = append(want, data...)
		} else {
			got.truncate(size)
			want = want[:min(size, len(want))]
		}
		if !bytes.Equal(got.join(), want) {
			t.Fatalf("the blocks differ from the slice of %d bytes", len(want))
		}
	}
}

func TestLargeCapturesTakeTurns(t *testing.T) {
	write := func(size int, timedOut <-chan time.Time) (*capture, error) {
		c := &capture{ctx: t.Context(), timedOut: timedOut}
		stdout, _ := c.writers()
		_, err := stdout.Write(make([]byte, size))
		return c, err
	}
	for range maxLargeCaptures - 1 {
		c, err := write(smallCapture+1, nil)
		ok(t, err)
		defer c.release()
	}
	last, err := write(smallCapture+1, nil)
	ok(t, err)
	_, err = write(smallCapture, nil)
	ok(t, err)
	if _, err := write(smallCapture+1, time.After(0)); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("one more large capture got %v", err)
	}
	last.release()
	next, err := write(smallCapture+1, nil)
	ok(t, err)
	next.release()
}
