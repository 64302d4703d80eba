package jq

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/itchyny/gojq"
	"golang.org/x/sys/unix"
)

// childName is the argv[0] of the process that runs filters. For each request on stdin it prints one value a line, and
// then an empty line. It exits at the first failure.
const childName = "crib-jq"

// request is one line. The new parts follow it, and replace those from From up to To.
type request struct {
	Filter, Whole string
	From, To      int
	Sizes         []int // of the new parts
}

const pipeSize = 64 << 10

// The child's exit codes. At its limit of CPU time it has none, since the kernel kills it.
const (
	exitNoLimits      = 1
	exitFatal         = 2 // Go's own, when it gets no more memory or stack
	exitFailed        = 3 // the reason is on stderr
	exitTooMuchOutput = 4
)

var errTooMuchOutput = errors.New("too much output")

// The child runs from init and not from main. So it skips most other packages' initialisation, and works in a test
// binary too.
func init() {
	if os.Args[0] == childName {
		os.Exit(childMain())
	}
}

func childMain() int {
	if err := limitSelf(); err != nil {
		fmt.Fprint(os.Stderr, err)
		return exitNoLimits
	}
	err := serve(bufio.NewReaderSize(os.Stdin, pipeSize))
	switch {
	case errors.Is(err, errTooMuchOutput):
		return exitTooMuchOutput
	case err != nil:
		fmt.Fprint(os.Stderr, printable(err.Error()))
		return exitFailed
	}
	return 0
}

func limitSelf() error {
	// RLIMIT_DATA would miss one large allocation, since Go maps its heap over addresses that it has reserved.
	// RLIMIT_AS counts those, and so must allow for all that Go has reserved by now.
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return fmt.Errorf("read /proc/self/statm: %w", err)
	}
	if err := lowerLimit(unix.RLIMIT_AS, pages*uint64(os.Getpagesize())+maxMemory); err != nil {
		return fmt.Errorf("limit the memory: %w", err)
	}
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage does not count
	if err := lowerLimit(unix.RLIMIT_CPU, maxCPUSeconds); err != nil {
		return fmt.Errorf("limit the time: %w", err)
	}
	return nil
}

func lowerLimit(resource int, value uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return err
	}
	value = min(value, limit.Max)
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: value})
}

func serve(requests *bufio.Reader) error {
	parts := []any{}
	for {
		line, err := requests.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // the parent has gone
		}
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		added, err := readParts(requests, r.Sizes)
		if err != nil {
			return fmt.Errorf("read its input: %w", err)
		}
		parts = slices.Replace(parts, r.From, r.To, added...)
		if err := answer(r, slices.Clip(parts)); err != nil {
			return err
		}
	}
}

func readParts(from io.Reader, sizes []int) ([]any, error) {
	parts := make([]any, len(sizes))
	var text bytes.Buffer
	decoder := json.NewDecoder(&text)
	decoder.UseNumber() // a float64 would round a time in nanoseconds
	for i, size := range sizes {
		if _, err := io.CopyN(&text, from, int64(size)); err != nil {
			return nil, err
		}
		text.WriteByte('\n') // it ends a number
		if err := decoder.Decode(&parts[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func answer(r request, parts []any) error {
	whole, err := gojq.Parse(r.Whole)
	if err != nil {
		return err
	}
	query, err := gojq.Parse(r.Filter)
	if err != nil {
		return err
	}
	input, _ := whole.Run(parts).Next()
	var output []byte
	values := query.Run(input)
	for value, more := values.Next(); more; value, more = values.Next() {
		if halt, ok := value.(*gojq.HaltError); ok && halt.ExitCode() == 0 {
			break
		}
		if err, ok := value.(error); ok {
			return err
		}
		line, err := gojq.Marshal(value)
		if err != nil {
			return err
		}
		if len(output)+len(line) > maxOutput {
			return errTooMuchOutput
		}
		output = append(append(output, line...), '\n')
	}
	_, err = os.Stdout.Write(append(output, '\n'))
	return err
}
