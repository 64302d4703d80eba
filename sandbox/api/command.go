package api

// Command is a program to run on the node. Its text is in bytes, because JSON
// would replace whatever is not UTF-8.
type Command struct {
	Path, Dir []byte
	Args, Env [][]byte
	// Terminal makes stdin the controlling terminal.
	Terminal bool
}

// NewCommand returns a command without a terminal. args starts with argv[0].
func NewCommand(path, dir string, args, env []string) Command {
	return Command{Path: []byte(path), Dir: []byte(dir), Args: convert[[]byte](args), Env: convert[[]byte](env)}
}

// Argv returns Args as strings.
func (c Command) Argv() []string { return convert[string](c.Args) }

// Environ returns Env as strings.
func (c Command) Environ() []string { return convert[string](c.Env) }

func convert[To, From string | []byte](list []From) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = To(item)
	}
	return converted
}
