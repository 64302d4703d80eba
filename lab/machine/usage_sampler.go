package machine

import (
	"log/slog"
	"sync"
	"time"

	"crib/internal/guard"
)

const (
	// The kubelet waits a second after an eviction. An older sample would still
	// count the pod that has gone, and so get another one evicted.
	sampleLifetime = time.Second
	// cAdvisor gives up on a statfs(2) after two seconds, and one may need two samples.
	sampleWait = 750 * time.Millisecond
)

// sampler measures something only when it is asked for, and not too often.
type sampler[T any] struct {
	measure    func() (T, error)
	restFactor int // a sample lasts at least this many times as long as it took, to bound the cost

	mu      sync.Mutex
	value   T
	expires time.Time
	pending chan struct{} // closed when the measurement under way ends; nil if there is none
}

// get returns a recent value, or the last one if a new measurement is slow or fails.
func (s *sampler[T]) get() T {
	s.mu.Lock()
	if s.pending == nil && time.Now().After(s.expires) {
		s.pending = make(chan struct{})
		guard.Go(s.refresh)
	}
	pending := s.pending
	s.mu.Unlock()
	if pending != nil {
		select {
		case <-pending:
		case <-time.After(sampleWait):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

// expire makes the next get measure.
func (s *sampler[T]) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expires = time.Time{}
}

func (s *sampler[T]) refresh() {
	start := time.Now()
	value, err := s.measure()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		slog.Warn("the node's usage is out of date", "error", err)
	} else {
		s.value = value
	}
	s.expires = start.Add(max(sampleLifetime, time.Duration(s.restFactor)*time.Since(start)))
	close(s.pending)
	s.pending = nil
}
