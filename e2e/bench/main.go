// Bench runs one workload against crib and against another runtime, in turn, and
// prints a Markdown table. scripts/bench puts the programs that it needs beside it.
//
// Read trials.go first: it lists what is measured. A trial gets a runtime that was started
// for it alone, with empty folders, so that one measure can be run without the others.
// The "floor" is the same work with no runtime, which is the best that any runtime could do.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// binDir holds this program and all that it starts.
var binDir = filepath.Dir(must(os.Executable()))

// A bench is what all trials share.
type bench struct {
	pattern  *regexp.Regexp
	registry string // the address of e2e/standins
	server   string // the address of "load serve", outside every sandbox
	pushed   bool   // the registry has the large image
}

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 3, "how often each runtime gets its turn")
	on := flag.String("on", "crib,containerd,floor",
		"the `LIST` of what to measure; a unix:// endpoint may take containerd's place")
	list := flag.Bool("list", false, "print the names of the measures")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := try(func() {
		switch {
		case flag.Arg(0) == streamClientName:
			streamClient(ctx)
		case *list:
			for _, t := range trials {
				for _, m := range t.measures {
					fmt.Printf("%-28s%s\n", m.name, m.title)
				}
			}
		default:
			expect(flag.NArg() <= 1 && *rounds > 0, "usage: scripts/bench [-rounds N] [-on LIST] [PATTERN]")
			b := &bench{pattern: must(regexp.Compile(flag.Arg(0)))}
			b.run(ctx, parseRuntimes(*on), *rounds)
		}
	})
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(ctx context.Context, runtimes []string, rounds int) {
	chosen := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool {
		return !slices.ContainsFunc(t.measures, func(m measure) bool { return b.pattern.MatchString(m.name) })
	})
	expect(len(chosen) > 0, "no measure matches %q; -list names them", b.pattern)

	path := []string{binDir, binDir + "/kube", binDir + "/crun/bin", os.Getenv("PATH")}
	check(os.Setenv("PATH", strings.Join(path, ":")))
	b.registry, b.server = freeAddress(), freeAddress()
	registry := start(ctx, nil, "standins", "-listen", b.registry)
	defer registry.kill()
	server := start(ctx, nil, "load", "serve", b.server)
	defer server.kill()
	registry.await("ready")
	server.await("listening")

	results, failures := map[string]samples{}, 0
	for _, name := range runtimes {
		results[name] = samples{}
	}
	for _, t := range chosen {
		for round := 0; round < rounds && (round == 0 || !t.once); round++ {
			for _, name := range runtimes {
				if ctx.Err() != nil || !t.runsOn(name) {
					continue
				}
				began := time.Now()
				if err := b.turn(ctx, t, name, results[name]); err != nil {
					log.Printf("%s on %s FAILED: %v", t.name, name, err)
					failures++
				}
				log.Printf("%5.1fs  %s on %s", time.Since(began).Seconds(), t.name, name)
			}
			slices.Reverse(runtimes) // so that none always follows the other's clean-up
		}
	}
	printTable(chosen, results)
	check(ctx.Err())
	expect(failures == 0, "%d turns failed", failures)
}

// A failure is the panic that check raises and try recovers. It ends a turn as t.Fatal ends a test.
type failure struct{ error }

func try(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}
