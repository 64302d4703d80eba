package config

import (
	"errors"
	"strconv"

	"go.yaml.in/yaml/v3"

	"crib/internal/yamlfile"
	"crib/lab/machine"
)

func (s *Setup) readNode(node *yaml.Node) error {
	fields, err := yamlfile.FieldsOf(node, "a shape such as {cpus: 4, memory: 8Gi}")
	if err != nil {
		return err
	}
	if err := NodeKeys(&s.Node).Read(fields); err != nil {
		return err
	}
	return s.Node.Validate()
}

// NodeKeys are the flags of "crib up" that shape the node.
func NodeKeys(shape *machine.Shape) yamlfile.Keys {
	return yamlfile.Keys{
		"cpus":   yamlfile.Scalar(&shape.CPUs, machine.ParseCount),
		"numa":   yamlfile.Scalar(&shape.NUMA, machine.ParseCount),
		"memory": yamlfile.Scalar(&shape.Memory, machine.ParsePositiveSize),
		"disk":   yamlfile.Scalar(&shape.Disk, machine.ParsePositiveSize),
		"swap": func(node *yaml.Node) error {
			shape.Swap = new(machine.Size)
			return yamlfile.Scalar(shape.Swap, machine.ParseSize)(node)
		},
		"hugepages":   counts(&shape.HugePages, "{2Mi: 512}", machine.ParseSize),
		"devices":     counts(&shape.Devices, "{example.com/gpu: 4}", asIs),
		"dra-devices": counts(&shape.DRADevices, "{gpu.example.com: 4}", asIs),
	}
}

func asIs(text string) (string, error) { return text, nil }

// counts reads how many there are of each thing.
func counts[K comparable](target *map[K]int, example string, parseKey func(string) (K, error)) yamlfile.Reader {
	return yamlfile.Map("counts such as "+example, func(text string, value *yaml.Node) error {
		key, err := parseKey(text)
		if err != nil {
			return err
		}
		count, err := strconv.Atoi(value.Value)
		if err != nil {
			return errors.New("want a whole number")
		}
		if _, repeated := (*target)[key]; repeated {
			return errors.New("it is given twice")
		}
		if *target == nil {
			*target = map[K]int{}
		}
		(*target)[key] = count
		return nil
	})
}
