package node

import (
	"context"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"crib/internal/rpc"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
)

// retryDelay spaces the attempts at a server that keeps failing.
const retryDelay = 250 * time.Millisecond

// supervisor keeps one CRI server running. The server is always stopped with
// SIGKILL: it must survive that anyway, so there is no second way to get wrong.
type supervisor struct {
	binary sealed.Binary
	layout layout.Layout

	mu      sync.Mutex // held while a server starts or stops
	server  *reaper.Child
	pending *time.Timer // the next start, while there is no server
	away    bool        // on request
}

// restart replaces the server. It waits for the new one, unless that is to stay away for a while.
func (s *supervisor) restart(downFor time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopLocked()
	if s.away = downFor > 0; s.away {
		s.pending = time.AfterFunc(downFor, s.revive)
		return nil
	}
	return s.startLocked()
}

// await returns once a server listens, for a "crib up" that finds the node running.
func (s *supervisor) await(ctx context.Context, _ rpc.None) (rpc.None, error) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		s.mu.Lock()
		settled := s.away || s.server != nil && !s.server.Exited()
		s.mu.Unlock()
		if settled {
			break
		}
	}
	return rpc.None{}, ctx.Err()
}

// stop is final: it keeps the lock.
func (s *supervisor) stop() {
	s.mu.Lock()
	s.stopLocked()
}

func (s *supervisor) stopLocked() {
	if s.pending != nil {
		s.pending.Stop()
	}
	if s.server != nil {
		s.server.Signal(syscall.SIGKILL)
		s.server.Wait()
		s.server = nil
	}
}

func (s *supervisor) revive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		_ = s.startLocked() // which logs, and tries again
	}
}

func (s *supervisor) startLocked() error {
	server, err := spawnRole(s.binary, launch.ServerName, s.layout)
	if err != nil {
		slog.Error("the CRI server did not start", "error", err)
		s.pending = time.AfterFunc(retryDelay, s.revive)
		return err
	}
	s.server, s.away = server, false
	go func() {
		born := time.Now()
		code := server.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.server == server {
			slog.Warn("the CRI server has ended; starting another", "code", code)
			s.server = nil
			s.pending = time.AfterFunc(retryDelay-time.Since(born), s.revive)
		}
	}()
	return nil
}
