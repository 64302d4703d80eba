package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
)

type runFlags struct {
	interactive, tty, remove, detach bool
	ports, volumes, env              []string
}

func (f *runFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.interactive, "interactive", "i", false, "pass stdin to the container")
	flags.BoolVarP(&f.tty, "tty", "t", false, "give the container a terminal")
	flags.BoolVar(&f.remove, "rm", false, "remove the pod when the container exits")
	flags.BoolVarP(&f.detach, "detach", "d", false, "print the container's id and leave it running")
	flags.StringArrayVarP(&f.ports, "publish", "p", nil,
		"publish a port on your 127.0.0.1, as `[IP:]HOST:POD[/udp]`")
	flags.StringArrayVarP(&f.volumes, "volume", "v", nil, "mount a file or folder, as `SRC:DST[:ro]`")
	flags.StringArrayVarP(&f.env, "env", "e", nil,
		"set a variable, as `NAME[=VALUE]`; without a value, pass on yours")
	cmd.MarkFlagsMutuallyExclusive("rm", "detach")
}

// configs returns the pod's and the container's config: what "crictl run" reads from its two JSON files.
func (f *runFlags) configs(
	image string, command []string,
) (*runtimeapi.PodSandboxConfig, *runtimeapi.ContainerConfig, error) {
	uid := strings.ToLower(rand.Text())
	pod := &runtimeapi.PodSandboxConfig{
		Metadata: &runtimeapi.PodSandboxMetadata{Name: "run-" + uid[:8], Namespace: "default", Uid: uid},
		Hostname: "run-" + uid[:8],
	}
	container := &runtimeapi.ContainerConfig{
		Metadata: &runtimeapi.ContainerMetadata{Name: "main"},
		Image:    &runtimeapi.ImageSpec{Image: image, UserSpecifiedImage: image},
		Linux:    ordinaryContainer(),
		Args:     command, // as in Docker, the image's entrypoint stays
		Stdin:    f.interactive, StdinOnce: f.interactive && !f.detach, Tty: f.tty,
	}
	if !f.detach {
		pod.Annotations = map[string]string{cri.WhenAbandoned: ifElse(f.remove, "remove", "stop")}
		container.Annotations = map[string]string{cri.AwaitAttach: "true"}
	}
	// The flags are independent, so the user sees a mistake in each at once.
	var portErr, volumeErr, envErr error
	pod.PortMappings, portErr = parseAll("-p", f.ports, parsePort)
	container.Mounts, volumeErr = parseAll("-v", f.volumes, parseVolume)
	container.Envs, envErr = parseAll("-e", f.env, parseVariable)
	return pod, container, errors.Join(portErr, volumeErr, envErr)
}

func parseAll[T any](flag string, values []string, parse func(string) (T, error)) (parsed []T, err error) {
	for _, value := range values {
		one, err := parse(value)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", flag, value, err)
		}
		parsed = append(parsed, one)
	}
	return parsed, nil
}

func parsePort(value string) (*runtimeapi.PortMapping, error) {
	mapping := new(runtimeapi.PortMapping)
	value, udp := strings.CutSuffix(strings.TrimSuffix(value, "/tcp"), "/udp")
	if udp {
		mapping.Protocol = runtimeapi.Protocol_UDP
	}
	parts := strings.Split(value, ":")
	if len(parts) == 3 {
		mapping.HostIp, parts = parts[0], parts[1:]
	}
	if len(parts) != 2 {
		return nil, errors.New("want HOST:POD, as in 8080:80")
	}
	for i, port := range []*int32{&mapping.HostPort, &mapping.ContainerPort} {
		number, err := strconv.ParseUint(parts[i], 10, 16)
		if err != nil || number == 0 {
			return nil, fmt.Errorf("%q is not a port from 1 to 65535", parts[i])
		}
		*port = int32(number)
	}
	return mapping, nil
}

// parseVolume splits at the last ":/", so the source may have colons.
func parseVolume(value string) (*runtimeapi.Mount, error) {
	value, readOnly := strings.CutSuffix(strings.TrimSuffix(value, ":rw"), ":ro")
	split := strings.LastIndex(value, ":/")
	if split < 1 || strings.Contains(value[split+1:], ":") {
		return nil, errors.New("want SRC:DST or SRC:DST:ro, where DST starts with /")
	}
	source, err := filepath.Abs(value[:split])
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(source); err != nil {
		return nil, err
	}
	return &runtimeapi.Mount{HostPath: source, ContainerPath: path.Clean(value[split+1:]), Readonly: readOnly}, nil
}

func parseVariable(text string) (*runtimeapi.KeyValue, error) {
	name, value, found := strings.Cut(text, "=")
	if !found {
		value, found = os.LookupEnv(name)
	}
	if !found {
		return nil, errors.New("it has no value, here or in your environment")
	}
	return &runtimeapi.KeyValue{Key: name, Value: []byte(value)}, nil
}
