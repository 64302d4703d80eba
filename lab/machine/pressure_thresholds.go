package machine

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"crib/sandbox/api"
)

// Eviction is the part of a kubelet's configuration that says how it meets pressure.
type Eviction struct {
	Hard          map[string]string `json:"evictionHard"`
	Soft          map[string]string `json:"evictionSoft"`
	MergeDefaults bool              `json:"mergeDefaultEvictionSettings"`
	// Transition is how long a node's condition outlasts the pressure.
	Transition string `json:"evictionPressureTransitionPeriod"`
}

// defaultHard is what the kubelet takes if its configuration has no evictionHard, less the signals for inodes.
var defaultHard = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "imagefs.available": "15%"}

// signals returns the names of the eviction signals that pressure on r takes to zero.
func (r Resource) signals(hasImageDisk bool) []string {
	const nodeFS, imageFS = "nodefs.available", "imagefs.available"
	switch {
	case r != Disk && r != Images:
		return []string{string(r) + ".available"}
	case !hasImageDisk:
		return []string{nodeFS, imageFS}
	case r == Disk:
		return []string{nodeFS}
	}
	return []string{imageFS}
}

// Thresholds lists those that the signals cross at zero, such as "memory.available<100Mi".
func (e Eviction) Thresholds(signals []string) (crossed []string) {
	for _, signal := range signals {
		if value := e.Hard[signal]; isThreshold(value) {
			crossed = append(crossed, signal+"<"+value)
		}
		if value := e.Soft[signal]; isThreshold(value) {
			crossed = append(crossed, signal+"<"+value+" (soft)")
		}
	}
	return crossed
}

// isThreshold is false of the values by which a threshold is turned off.
func isThreshold(value string) bool {
	number, err := strconv.ParseFloat(strings.TrimSuffix(value, "%"), 64)
	isZero := err == nil && number == 0
	return value != "" && value != "100%" && !isZero
}

// eviction reads the kubelet's settings. Its flags win over the files of --config-dir, and those over --config.
// Its /configz would not do: that is silent at a breakpoint, and closed to crib once the kubelet joins another cluster.
func (i invocation) eviction() (Eviction, error) {
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "") // or pflag prints its own
	hard, soft := flags.StringSlice("eviction-hard", nil, ""), flags.StringSlice("eviction-soft", nil, "")
	transition := flags.String("eviction-pressure-transition-period", "", "")
	if err := flags.Parse(api.Command(i).Argv()); err != nil {
		return Eviction{}, err
	}

	var e Eviction
	if err := e.merge(i.pathFlag("--config")); err != nil {
		return e, err
	}
	if e.Hard == nil || e.MergeDefaults {
		given := e.Hard
		e.Hard = maps.Clone(defaultHard)
		maps.Copy(e.Hard, given)
	}
	if dir := i.pathFlag("--config-dir"); dir != "" {
		if err := e.mergeDropIns(dir); err != nil {
			return e, err
		}
	}
	if slices.Contains([]string{"", "0", "0s"}, e.Transition) {
		e.Transition = "5m"
	}
	if flags.Changed("eviction-hard") {
		e.Hard = parseThresholds(*hard)
	}
	if flags.Changed("eviction-soft") {
		e.Soft = parseThresholds(*soft)
	}
	if *transition != "" {
		e.Transition = *transition
	}
	return e, nil
}

func (e *Eviction) merge(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(data, e); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (e *Eviction) mergeDropIns(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".conf" {
			return err
		}
		return e.merge(path)
	})
}

func parseThresholds(list []string) map[string]string {
	thresholds := map[string]string{}
	for _, item := range list {
		signal, value, _ := strings.Cut(item, "<")
		thresholds[strings.TrimSpace(signal)] = strings.TrimSpace(value)
	}
	return thresholds
}
