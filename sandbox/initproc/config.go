package initproc

import (
	"strconv"

	"crib/sandbox/initproc/caps"
)

// Config tells init what to run, and how: the process of an OCI spec, in plain types.
type Config struct {
	Args, Env []string
	Dir       string

	UID, GID uint32
	Groups   []uint32
	// SetGroups is false in a sandbox with a single id, where setgroups(2) is denied.
	SetGroups bool

	Bounding, Permitted, Effective, Inheritable, Ambient caps.Set

	NoNewPrivileges bool
	Seccomp         string // a compiled filter, or empty for none

	Terminal      bool
	Rows, Columns uint16

	TimeOffsets string // the lines of timens_offsets, for a new time namespace; empty for none

	Root string // from rootfs.Describe; empty for an exec
}

// Bytes encodes c as a series of quoted strings. It is not JSON, because importing encoding/json would slow every exec.
func (c Config) Bytes() []byte {
	var cd codec
	c.visit(&cd)
	return cd.output
}

func parseConfig(data []byte) (c Config, err error) {
	cd := codec{decoding: true, input: string(data)}
	c.visit(&cd)
	return c, cd.err
}

// visit encodes or decodes each field. One function does both, so that they cannot disagree on the order.
func (c *Config) visit(cd *codec) {
	list(cd, &c.Args, text)
	list(cd, &c.Env, text)
	text(cd, &c.Dir)
	number(cd, &c.UID)
	number(cd, &c.GID)
	list(cd, &c.Groups, number)
	flag(cd, &c.SetGroups)
	for _, set := range []*caps.Set{&c.Bounding, &c.Permitted, &c.Effective, &c.Inheritable, &c.Ambient} {
		number(cd, set)
	}
	flag(cd, &c.NoNewPrivileges)
	text(cd, &c.Seccomp)
	flag(cd, &c.Terminal)
	number(cd, &c.Rows)
	number(cd, &c.Columns)
	text(cd, &c.TimeOffsets)
	text(cd, &c.Root)
}

// codec either encodes or decodes. So do text, number, flag and list, each for one type of value.
type codec struct {
	output   []byte
	decoding bool
	input    string
	err      error // the input was cut short, because the node hung up
}

func text(cd *codec, s *string) {
	if !cd.decoding {
		cd.output = strconv.AppendQuote(cd.output, *s)
		return
	}
	quoted, err := strconv.QuotedPrefix(cd.input)
	if err != nil {
		cd.err = err
		return
	}
	*s, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
	cd.input = cd.input[len(quoted):]
}

func number[N ~uint16 | ~uint32 | ~uint64](cd *codec, n *N) {
	s := strconv.FormatUint(uint64(*n), 10)
	text(cd, &s)
	if cd.decoding {
		parsed, _ := strconv.ParseUint(s, 10, 64)
		*n = N(parsed)
	}
}

func flag(cd *codec, b *bool) {
	s := strconv.FormatBool(*b)
	text(cd, &s)
	if cd.decoding {
		*b = s == "true"
	}
}

func list[T any](cd *codec, items *[]T, item func(*codec, *T)) {
	n := uint64(len(*items))
	number(cd, &n)
	if cd.decoding {
		*items = make([]T, n)
	}
	for i := range *items {
		item(cd, &(*items)[i])
	}
}
