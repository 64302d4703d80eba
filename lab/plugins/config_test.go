package plugins

import (
	"slices"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	device := func(name string, count int) Config { return Config{Devices: map[string]int{name: count}} }
	driver := func(name string, count int) Config { return Config{DRADevices: map[string]int{name: count}} }
	for _, c := range []struct {
		config Config
		want   string
	}{
		{device("example.com/gpu", 1024), ""},
		{device("nvidia.com/mig-1g.5gb", 1), ""},
		{driver("gpu.example.com", 128), ""},
		{device("example.com/gpu", 0), "from 1 to 1024"},
		{driver("gpu.example.com", 129), "from 1 to 128"},
		{device("gpu", 1), "like example.com/gpu"},
		{device("example.com/", 1), "like example.com/gpu"},
		{device("example.com/g", 1), ""},
		{device("example.com/a/b", 1), "like example.com/gpu"},
		{device("Example.com/gpu", 1), "like example.com/gpu"},
		{device("null/gpu", 1), "like example.com/gpu"},
		{device("node.kubernetes.io/gpu", 1), "reserved"},
		{device("example.com/"+strings.Repeat("x", 60), 1), "longer than 63"},
		{driver("example.com/gpu", 1), "like gpu.example.com"},
		{driver("", 1), "like gpu.example.com"},
	} {
		got := errorText(c.config.Validate())
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%v: got %q, want %q", c.config, got, c.want)
		}
	}
}

func TestDevicesAreSpreadOverNUMANodes(t *testing.T) {
	for _, c := range []struct {
		numaNodes int
		want      []int
	}{{1, []int{0, 0}}, {2, []int{0, 0, 1, 1}}, {2, []int{0, 0, 1}}, {4, []int{0, 2}}} {
		var got []int
		for _, device := range newDevices("example.com/gpu", len(c.want), c.numaNodes).all {
			got = append(got, device.NUMANode)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("over %d nodes: got %v, want %v", c.numaNodes, got, c.want)
		}
	}
}
