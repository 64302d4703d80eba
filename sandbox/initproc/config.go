package initproc

import (
	"strconv"

	"crib/sandbox/initproc/caps"
)

// Config is what init is to do: the process of an OCI spec, in plain types.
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

	Root string // for package rootfs; an exec has none
}

// Bytes is what the node sends: a row of quoted strings. Init cannot afford encoding/json.
func (c Config) Bytes() []byte {
	var w wire
	c.pass(&w)
	return w.written
}

func parseConfig(data []byte) (c Config, err error) {
	w := wire{reading: true, unread: string(data)}
	c.pass(&w)
	return c, w.err
}

// pass writes or reads each field, so the two sides cannot disagree on the order.
func (c *Config) pass(w *wire) {
	list(w, &c.Args, text)
	list(w, &c.Env, text)
	text(w, &c.Dir)
	number(w, &c.UID)
	number(w, &c.GID)
	list(w, &c.Groups, number)
	flag(w, &c.SetGroups)
	for _, set := range []*caps.Set{&c.Bounding, &c.Permitted, &c.Effective, &c.Inheritable, &c.Ambient} {
		number(w, set)
	}
	flag(w, &c.NoNewPrivileges)
	text(w, &c.Seccomp)
	flag(w, &c.Terminal)
	number(w, &c.Rows)
	number(w, &c.Columns)
	text(w, &c.Root)
}

type wire struct {
	written []byte
	reading bool
	unread  string
	err     error // the node hung up in the middle
}

func text(w *wire, s *string) {
	if !w.reading {
		w.written = strconv.AppendQuote(w.written, *s)
	} else if quoted, err := strconv.QuotedPrefix(w.unread); err != nil {
		w.err = err
	} else {
		*s, _ = strconv.Unquote(quoted)
		w.unread = w.unread[len(quoted):]
	}
}

func number[N ~uint16 | ~uint32 | ~uint64](w *wire, n *N) {
	s := strconv.FormatUint(uint64(*n), 10)
	if text(w, &s); w.reading {
		parsed, _ := strconv.ParseUint(s, 10, 64)
		*n = N(parsed)
	}
}

func flag(w *wire, b *bool) {
	s := strconv.FormatBool(*b)
	if text(w, &s); w.reading {
		*b = s == "true"
	}
}

func list[T any](w *wire, items *[]T, item func(*wire, *T)) {
	n := uint64(len(*items))
	if number(w, &n); w.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		item(w, &(*items)[i])
	}
}
