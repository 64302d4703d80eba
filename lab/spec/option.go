package spec

import (
	"fmt"
	"os"
	"slices"
)

// Group is a set of options. A command offers the flags of the groups that bear on it.
type Group uint

const (
	Network Group = 1 << iota
	Host
	Node // in a file, their keys are under "node"
	Programs
	Kubelet
	Components
	Cluster
	Speed
	Runtime

	Sandbox    = Network | Host | Node | Runtime                   // these hold until "crib down"
	Kubernetes = Programs | Kubelet | Components | Cluster | Speed // and these until "crib kube down"
)

// lifetime says for how long an option counts.
type lifetime int

const (
	untilDown     lifetime = iota
	untilReset             // the cluster remembers it, so a start without it has lost nothing
	forOneCommand          // it says how to start, so what is running cannot differ from it
)

// Option is a row of the Table.
type Option struct {
	Flag  string // also its name in stored records, so it never changes
	Usage string // empty if no command offers it as a flag
	Group Group

	Key        string
	Example    string // of its value in a config file; empty if that cannot have it, or Key is another row's
	InScenario string // its description in the schema; empty if a scenario cannot have it

	value     func(*Spec) value
	lasts     lifetime
	addsUp    bool // the command line's values come after the file's, and do not replace them
	mustExist bool // it is a path
}

// Options returns the rows of some groups.
func Options(groups Group) []Option {
	return slices.DeleteFunc(slices.Clone(Table), func(o Option) bool { return o.Group&groups == 0 })
}

// Values returns the option's value in s as it is typed, once for each time that the flag is given.
func (o Option) Values(s *Spec) []string { return o.value(s).texts() }

// Form describes the option's value.
func (o Option) Form() Form { return o.value(new(Spec)).form }

// TopKey returns the key at the top of a file under which the option is.
func (o Option) TopKey() string {
	if o.Group == Node {
		return NodeKey
	}
	return o.Key
}

func find(flag string) (Option, bool) {
	i := slices.IndexFunc(Table, func(o Option) bool { return o.Flag == flag })
	return Table[max(i, 0)], i >= 0
}

// Set takes a flag of the command line, with its values.
func (s *Spec) Set(flag string, values ...string) error {
	o, found := find(flag)
	if !found {
		return fmt.Errorf("there is no option %q", flag)
	}
	s.note(flag, 0)
	for _, text := range values {
		if err := o.value(s).set(text); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) note(flag string, line int) {
	if s.Lines == nil {
		s.Lines = map[string]int{}
	}
	s.Lines[flag] = line
}

// Gives reports whether s says anything about an option, if only that it be empty.
func (s *Spec) Gives(flag string) bool {
	_, given := s.Lines[flag]
	o, found := find(flag)
	return given || found && len(o.Values(s)) > 0
}

// Inherit takes a config file's options of some groups, except where s has its own.
// It checks their paths only now, since one that is not used need not exist.
func (s *Spec) Inherit(file *Spec, groups Group) error {
	s.File = file.File
	for _, o := range Options(groups) {
		_, hasOwn := s.Lines[o.Flag]
		if !file.Gives(o.Flag) || hasOwn && !o.addsUp {
			continue
		}
		o.value(s).inherit(o.value(file))
		s.note(o.Flag, file.Lines[o.Flag])
		if o.mustExist {
			if _, err := os.Stat(o.Values(s)[0]); err != nil {
				return s.Mistake(o.Flag, err)
			}
		}
	}
	return nil
}
