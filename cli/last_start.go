package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"crib/internal/record"
	"crib/lab/config"
	"crib/lab/kube"
)

// A startRecord holds the options with which a sandbox, a cluster or a kubelet started.
// Flags are not remembered, but a later command uses the record to say what is different.
type startRecord struct {
	Options  []config.Option // all that were in effect
	File     string
	FromFile []config.Option // including those that a flag overrode

	path        string
	defaultFile string
}

func (a *app) sandboxStartRecord(flags *sandboxFlags) startRecord {
	options := givenOptions(flags.all, "registry-mirror", "allow-host-loopback", "single-id")
	return startRecord{
		Options: append(options, config.ShapeOptions(flags.shape)...), File: flags.file.Path, FromFile: flags.file.Sandbox,
		path: a.layout.LastStart(), defaultFile: config.DefaultPath(a.name),
	}
}

// kubeStartRecord is that of "crib kube up" or "crib kubelet". It leaves out what a cluster does remember.
func (a *app) kubeStartRecord(cmd *cobra.Command, file *config.File, afterDash []string) startRecord {
	options := givenOptions(cmd.Flags(),
		"bin-dir", "binary", "manifests", "config-patch", "wrap", "feature-gates", "flag", "without", "api-address")
	if len(afterDash) > 0 {
		options = append(options, config.Option{Flag: config.AfterDash, Values: afterDash})
	}
	if file.Kubelet != nil {
		options = append(options, file.KubeletOption())
	}
	return startRecord{
		Options: options, File: file.Path, FromFile: file.Cluster,
		path: kube.FolderOf(a.layout).LastStart(cmd.Name()), defaultFile: config.DefaultPath(a.name),
	}
}

// givenOptions returns those of the named flags that the command line or the config file has set.
func givenOptions(set *pflag.FlagSet, names ...string) (options []config.Option) {
	for _, name := range names {
		if !set.Changed(name) {
			continue
		}
		value := set.Lookup(name).Value
		values := []string{value.String()}
		if list, ok := value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		options = append(options, config.Option{Flag: name, Values: values})
	}
	return options
}

// last returns the record of the start before this one. A missing or garbled one only costs a warning.
func (s startRecord) last() startRecord {
	last, _ := record.Read[startRecord](s.path)
	return last
}

func (s startRecord) save(cmd *cobra.Command) {
	last := s.last()
	if s.File == last.File && config.Equal(s.Options, last.Options) && config.Equal(s.FromFile, last.FromFile) {
		return
	}
	if err := record.Write(s.path, s); err != nil {
		warn(cmd, "cannot note the options of this start: "+err.Error())
	}
}

// lacks returns the part of an option of the last start that this one does not have.
func (s startRecord) lacks(last startRecord, option config.Option) (lost config.Option) {
	sameFile := cmp.Or(s.File, s.defaultFile) == cmp.Or(last.File, s.defaultFile)
	if sameFile && !config.Equal(config.WithKey(s.FromFile, option.Key()), config.WithKey(last.FromFile, option.Key())) {
		return lost // the user has edited that key since, and so means what the file says now
	}
	i := slices.IndexFunc(s.Options, func(now config.Option) bool { return now.Flag == option.Flag })
	switch {
	case i < 0:
		return option
	case !config.AddsUp(option.Flag):
		return lost
	}
	kept := func(value string) bool { return slices.Contains(s.Options[i].Values, value) }
	return config.Option{Flag: option.Flag, Values: slices.DeleteFunc(slices.Clone(option.Values), kept)}
}

func (s startRecord) warnOfLostOptions(cmd *cobra.Command) {
	last := s.last()
	var lost, keys []string
	for _, option := range last.Options {
		if option := s.lacks(last, option); !option.IsEmpty() {
			lost, keys = append(lost, option.String()), append(keys, fmt.Sprintf("%q", option.Key()))
		}
	}
	if len(lost) == 0 {
		return
	}
	slices.Sort(keys)
	advice := fmt.Sprintf("Flags are not remembered; to keep them, set %s in %s",
		strings.Join(slices.Compact(keys), ", "), cmp.Or(s.File, s.defaultFile))
	if last.File != "" && last.File != s.File {
		advice += ", or give --config " + last.File + " again"
	}
	warn(cmd, fmt.Sprintf("the last start had options that this one lacks: %s\n%s", strings.Join(lost, " "), advice))
}

// checkFileUnchanged is for a command that finds its work done already, and so cannot apply the config file.
// It fails for a file that the user has named. For the default one, it only warns.
func (s startRecord) checkFileUnchanged(cmd *cobra.Command, what, stop string) error {
	last, named := s.last(), cmd.Flags().Changed("config")
	if s.File == "" || config.Equal(s.FromFile, last.FromFile) || !named && last.File != "" && last.File != s.File {
		return nil
	}
	err := fmt.Errorf("%s is running with other options than %s has now; to apply them, run \"%s\" first",
		what, s.File, stop)
	if named {
		return err
	}
	warn(cmd, err.Error())
	return nil
}
