package podlink

import (
	"fmt"
	"net/netip"
	"sync"

	"crib/internal/cause"
	"crib/internal/guard"
)

// ErrNoAddress means that every address of the pod range is in use.
var ErrNoAddress = cause.Exhausted.Errorf("no free pod address")

// pool hands out addresses in rotation, so that a new pod seldom receives traffic meant for an old one.
type pool struct {
	mu        sync.Mutex
	freed     sync.Cond
	prefix    netip.Prefix
	last      netip.Addr
	used      map[netip.Addr]bool
	releasing int // addresses whose links are being deleted
}

func newPool() *pool {
	p := &pool{used: map[netip.Addr]bool{}}
	p.freed.L = &p.mu
	return p
}

func (p *pool) setRange(prefix netip.Prefix) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if prefix != p.prefix {
		p.prefix, p.last = prefix, prefix.Addr()
	}
}

func (p *pool) currentRange() netip.Prefix {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.prefix
}

// allocate returns a free address. It waits only if the range is full and an address is about to come free.
func (p *pool) allocate() (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		// Programs expect the first and last address of a range to be unused.
		for range uint64(1)<<(32-p.prefix.Bits()) - 2 {
			p.last = p.last.Next()
			if !p.prefix.Contains(p.last.Next()) {
				p.last = p.prefix.Addr().Next()
			}
			if !p.used[p.last] {
				p.used[p.last] = true
				return p.last, nil
			}
		}
		if p.releasing == 0 {
			return netip.Addr{}, fmt.Errorf("%w in %s: remove a pod", ErrNoAddress, p.prefix)
		}
		p.freed.Wait()
	}
}

// releaseAfter runs remove in the background, and frees address if it reports success.
func (p *pool) releaseAfter(address netip.Addr, remove func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.releasing++
	guard.Go(func() {
		removed := remove()
		p.mu.Lock()
		defer p.mu.Unlock()
		if removed {
			delete(p.used, address)
		}
		p.releasing--
		p.freed.Broadcast()
	})
}
