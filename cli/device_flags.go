package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"crib/lab/plugins"
)

// addDeviceFlags adds the flags that give the node devices.
func addDeviceFlags(set *pflag.FlagSet, config *plugins.Config) {
	set.Func("device", "run a device plugin, as `RESOURCE=COUNT` (repeatable)",
		deviceFlag(&config.Devices, "example.com/gpu=4"))
	set.Func("dra-device", "run a DRA plugin, as `DRIVER=COUNT` (repeatable)",
		deviceFlag(&config.DRADevices, "gpu.example.com=4"))
}

func deviceFlag(counts *map[string]int, example string) func(string) error {
	return func(text string) error {
		name, countText, _ := strings.Cut(text, "=")
		count, err := strconv.Atoi(countText)
		if err != nil {
			return errors.New("want a name and a count, as in " + example)
		}
		if _, repeated := (*counts)[name]; repeated {
			return fmt.Errorf("%q is given twice", name)
		}
		if *counts == nil {
			*counts = map[string]int{}
		}
		(*counts)[name] = count
		return nil
	}
}
