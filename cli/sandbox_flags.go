package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"crib/lab/config"
	"crib/lab/machine"
	"crib/net/nodenet"
	"crib/sandbox/api"
)

// sandboxFlags say how a sandbox starts. Only "crib up" offers them all,
// but the config file sets any of them for whichever command starts it.
type sandboxFlags struct {
	options    api.Options
	shape      machine.Shape
	singleID   bool
	dataDir    string
	configPath string

	common, shapes, all *pflag.FlagSet
	file                *config.File // once loaded
}

func newSandboxFlags() *sandboxFlags {
	f := &sandboxFlags{common: new(pflag.FlagSet), shapes: new(pflag.FlagSet), all: new(pflag.FlagSet)}
	addOptionFlags(f.common, &f.options)
	f.common.StringVar(&f.configPath, "config", "",
		"take options from this `FILE`; flags win (default ~/.config/crib/NAME.yaml)")
	addShapeFlags(f.shapes, &f.shape)
	f.all.AddFlagSet(f.common)
	f.all.AddFlagSet(f.shapes)
	f.all.StringVar(&f.dataDir, "data-dir", "", "keep a new sandbox's data in `DIR`/crib/NAME, until \"crib reset\"")
	f.all.BoolVar(&f.singleID, "single-id", false,
		"do without subordinate ids and newuidmap; containers run only as their root")
	return f
}

func addOptionFlags(set *pflag.FlagSet, options *api.Options) {
	set.StringArrayVar(&options.RegistryMirrors, "registry-mirror", nil,
		"pull from URL in place of HOST, as `HOST=URL`; * is every host (repeatable)")
	set.BoolVar(&options.AllowHostLoopback, "allow-host-loopback", false,
		"let pods reach your 127.0.0.1, as "+nodenet.HostName)
}

// add gives cmd the flags of every command that may start the sandbox.
func (f *sandboxFlags) add(cmd *cobra.Command) { cmd.Flags().AddFlagSet(f.common) }

func (f *sandboxFlags) addWithShape(cmd *cobra.Command) {
	f.add(cmd)
	cmd.Flags().AddFlagSet(f.shapes)
}

// load reads the config file once. With --config ” there is none.
func (f *sandboxFlags) load(sandbox string) (err error) {
	switch {
	case f.file != nil:
	case !f.all.Changed("config"):
		f.file, err = config.LoadDefault(sandbox)
	case f.configPath == "":
		f.file = new(config.File)
	default:
		f.file, err = config.Load(f.configPath)
	}
	return usageError(err)
}

// setFlags sets those of a file's options that are flags in set, unless the command line has them.
func setFlags(set *pflag.FlagSet, file *config.File, options []config.Option) error {
	for _, option := range options {
		flag := set.Lookup(option.Flag)
		if flag == nil {
			continue
		}
		var err error
		if !flag.Changed {
			err = option.CheckPath()
		}
		if err == nil {
			err = setFlag(flag, option.Values)
		}
		if err != nil {
			return usageError(file.Mistake(option.Line, fmt.Errorf("%s: %w", option.Key(), err)))
		}
	}
	return nil
}

func setFlag(flag *pflag.Flag, values []string) error {
	if list, ok := flag.Value.(pflag.SliceValue); ok && config.AddsUp(flag.Name) {
		flag.Changed = true
		return list.Replace(slices.Concat(values, list.GetSlice()))
	}
	if flag.Changed {
		return nil
	}
	flag.Changed = true
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return err
		}
	}
	return nil
}
