package spec

import (
	"cmp"

	"crib/internal/cause"
)

// Core is a physical core of a shape.
type Core struct {
	CPUs  []int // its threads
	NUMA  int
	Cache int // its L3 cache, whose number is unique in the computer
}

// Cores lays out a shape that is complete and valid. Each NUMA node has a run of cores, and so has each of its caches.
func (s Shape) Cores() (cores []Core) {
	caches := cmp.Or(s.L3Caches, 1)
	for node := range s.NUMA {
		ofNode := Share(s.coreCount(), s.NUMA, node)
		for cache := range caches {
			for range Share(ofNode, caches, cache) {
				cores = append(cores, Core{CPUs: s.cpusOf(len(cores)), NUMA: node, Cache: node*caches + cache})
			}
		}
	}
	return cores
}

func (s Shape) threads() int   { return cmp.Or(s.Threads, 1) }
func (s Shape) coreCount() int { return s.CPUs / s.threads() }

func (s Shape) cpusOf(core int) (cpus []int) {
	for thread := range s.threads() {
		if s.Siblings == Adjacent {
			cpus = append(cpus, core*s.threads()+thread)
		} else {
			cpus = append(cpus, thread*s.coreCount()+core)
		}
	}
	return cpus
}

// checkCores is for a shape that is complete.
func (s Shape) checkCores() error {
	switch cores := s.coreCount(); {
	case s.CPUs%s.threads() != 0:
		return cause.Invalid.Errorf("--threads %d: the %d CPUs do not make whole cores; give --cpus a multiple of %[1]d",
			s.Threads, s.CPUs)
	case s.NUMA > cores:
		return cause.Invalid.Errorf("--numa %d: more NUMA nodes than the %d cores; raise --cpus", s.NUMA, cores)
	case s.L3Caches < 0 || s.L3Caches > cores/s.NUMA:
		return cause.Invalid.Errorf("--l3-caches %d: want 1 to %d, since each needs a core of its NUMA node; raise --cpus",
			s.L3Caches, cores/s.NUMA)
	}
	return nil
}
