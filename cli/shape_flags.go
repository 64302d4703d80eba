package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"crib/lab/machine"
)

// addShapeFlags adds the flags that say which computer a kubelet sees.
func addShapeFlags(set *pflag.FlagSet, shape *machine.Shape) {
	set.Func("cpus", "show the kubelet `N` CPUs, up to 1024", countFlag(&shape.CPUs))
	set.Func("numa", "spread CPUs, memory and devices over `N` NUMA nodes, up to 64", countFlag(&shape.NUMA))
	set.Func("memory", "show the kubelet this `SIZE` of memory, such as 256Gi", sizeFlag(&shape.Memory))
	set.Func("disk", "show the kubelet a disk of this `SIZE`", sizeFlag(&shape.Disk))
	set.Func("swap", "show the kubelet this `SIZE` of swap; 0 hides yours", func(text string) error {
		size, err := machine.ParseSize(text)
		shape.Swap = &size
		return err
	})
	set.Func("hugepages", "show the kubelet huge pages, as `SIZE=COUNT` (repeatable)", func(text string) error {
		return addHugePages(shape, text)
	})
	addDeviceFlags(set, &shape.Config)
}

func countFlag(count *int) func(string) error {
	return func(text string) (err error) {
		*count, err = machine.ParseCount(text)
		return err
	}
}

func sizeFlag(size *machine.Size) func(string) error {
	return func(text string) (err error) {
		*size, err = machine.ParsePositiveSize(text)
		return err
	}
}

func addHugePages(shape *machine.Shape, list string) error {
	if shape.HugePages == nil {
		shape.HugePages = map[machine.Size]int{}
	}
	for item := range strings.SplitSeq(list, ",") {
		sizeText, countText, _ := strings.Cut(item, "=")
		count, err := strconv.Atoi(countText)
		if err != nil {
			return errors.New("want SIZE=COUNT, as in 2Mi=512")
		}
		size, err := machine.ParseSize(sizeText)
		if err != nil {
			return err
		}
		if _, repeated := shape.HugePages[size]; repeated {
			return fmt.Errorf("pages of %v are given twice", size)
		}
		shape.HugePages[size] = count
	}
	return nil
}
