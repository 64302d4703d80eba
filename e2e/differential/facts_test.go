//go:build e2e

package differential

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (r *side) podFacts(id string) (facts, error) {
	reply, err := r.PodSandboxStatus(r.ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id})
	status := reply.GetStatus()
	return facts{
		"pod state":       status.GetState().String(),
		"pod metadata":    status.GetMetadata().String(),
		"pod labels":      fmt.Sprint(status.GetLabels(), status.GetAnnotations()),
		"pod namespaces":  status.GetLinux().GetNamespaces().GetOptions().String(),
		"pod has address": fmt.Sprint(status.GetNetwork().GetIp() != ""),
		"pod handler":     status.GetRuntimeHandler(),
		"pod createdAt":   r.timestamp(status.GetId()+" created", status.GetCreatedAt()),
	}.withFields(reply), err
}

func (r *side) containerFacts(id string) (facts, error) {
	reply, err := r.ContainerStatus(r.ctx, &cri.ContainerStatusRequest{ContainerId: id})
	status := reply.GetStatus()
	seen := facts{
		"state":      status.GetState().String(),
		"exit":       fmt.Sprint(status.GetExitCode(), " ", status.GetReason()),
		"createdAt":  r.timestamp(status.GetId()+" created", status.GetCreatedAt()),
		"startedAt":  r.timestamp(status.GetId()+" started", status.GetStartedAt()),
		"finishedAt": r.timestamp(status.GetId()+" finished", status.GetFinishedAt()),
		"metadata":   status.GetMetadata().String(),
		"labels":     fmt.Sprint(status.GetLabels(), status.GetAnnotations()),
		"image":      status.GetImage().GetImage(),
		"imageRef":   status.GetImageRef(),
		"imageId":    status.GetImageId(),
		"logPath":    r.withoutDir(status.GetLogPath()),
		"user":       status.GetUser().String(),
		"stopSignal": status.GetStopSignal().String(),
		"has limits": fmt.Sprint(status.GetResources().GetLinux().GetMemoryLimitInBytes() != 0),
	}
	for i, m := range status.GetMounts() {
		name := "volume " + m.GetContainerPath()
		seen[name+" host_path"], seen[name+" image_ref"] = r.withoutDir(m.GetHostPath()), m.GetImage().GetImageRef()
		seen[name] = fmt.Sprint(i, m.GetReadonly(), m.GetRecursiveReadOnly(), m.GetPropagation(), m.GetSelinuxRelabel(), m.GetImage().GetImage())
	}
	return seen.withFields(reply), err
}

// timestamp says what can be compared of a time: whether it is set, and whether it has moved since it first was.
func (r *side) timestamp(event string, nanoseconds int64) string {
	if nanoseconds == 0 {
		return "unset"
	}
	if first, seen := r.times[event]; seen && first != nanoseconds {
		return "moved"
	}
	r.times[event] = nanoseconds
	return "set"
}

func (r *side) listPods(filter *cri.PodSandboxFilter) (facts, error) {
	reply, err := r.ListPodSandbox(r.ctx, &cri.ListPodSandboxRequest{Filter: filter})
	var items []string
	for _, p := range reply.GetItems() {
		items = append(items, fmt.Sprint(r.names[p.GetId()], " ", p.GetState(), p.GetLabels()))
	}
	slices.Sort(items)
	return facts{"listed pods": strings.Join(items, "; ")}.withFields(reply), err
}

func (r *side) listContainers(filter *cri.ContainerFilter) (facts, error) {
	reply, err := r.ListContainers(r.ctx, &cri.ListContainersRequest{Filter: filter})
	var items, images []string
	for _, c := range reply.GetContainers() {
		name := r.names[c.GetId()]
		items = append(items, fmt.Sprint(name, " in ", r.names[c.GetPodSandboxId()], " ", c.GetState(), c.GetLabels()))
		images = append(images, fmt.Sprint(name, " ", c.GetImage().GetImage(), " ", c.GetImageRef(), " ", c.GetImageId()))
	}
	slices.Sort(items)
	slices.Sort(images)
	seen := facts{"listed containers": strings.Join(items, "; "), "listed containers' images": strings.Join(images, "; ")}
	return seen.withFields(reply), err
}

// loggedFacts waits for the probe's output in a container's log.
func (r *side) loggedFacts(file string) (facts, error) {
	var log []byte
	err := await("the probe's output in "+file, func() bool {
		log, _ = os.ReadFile(file)
		return strings.Contains(string(log), " end:")
	})
	var output strings.Builder
	for line := range strings.Lines(string(log)) {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 { // time, stream, tag, text
			output.WriteString(fields[3])
		}
	}
	return r.probeFacts(output.String()), err
}

// statusFields are those of /proc/PID/status that do not change from run to run.
var statusFields = strings.Fields("Umask Uid Gid Groups SigBlk SigIgn CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp")

// probeFacts parses the output of probe.sh.
func (r *side) probeFacts(output string) facts {
	seen := facts{}
	for line := range strings.Lines(output) {
		source, text, _ := strings.Cut(strings.TrimSpace(line), ":")
		words := strings.Fields(text)
		switch name, value, _ := strings.Cut(text, "="); {
		case source == "env": // a value may hold any bytes
			seen["env "+name] = strings.Trim(strconv.QuoteToASCII(value), `"`)
		case source == "file", source == "process":
			seen[source+" "+name] = value
		case source == "namespace":
			kind := path.Base(name)
			seen["in the node's "+kind+" namespace"] = fmt.Sprint(r.namespaces[kind] == kind+":["+value+"]")
		case strings.HasSuffix(source, "/status"):
			if field := strings.TrimSuffix(words[0], ":"); slices.Contains(statusFields, field) {
				seen[field] = strings.Join(words[1:], " ")
			}
		case strings.HasSuffix(source, "/limits"):
			name, values, _ := strings.Cut(text, "  ")
			seen[name] = strings.Join(strings.Fields(values), " ")
		case strings.HasSuffix(source, "/mountinfo"):
			seen["mount "+words[4]] = describeMount(words)
		case strings.HasSuffix(source, "/oom_score_adj"):
			seen["oom_score_adj"] = text
		case source == "/proc/net/dev":
			if words[0] == "eth0:" || words[0] == "lo:" {
				seen["interface "+strings.TrimSuffix(words[0], ":")] = "present"
			}
		default:
			seen[source] = strings.TrimPrefix(seen[source]+"; "+strings.Join(words, " "), "; ")
		}
	}
	if rest, copied := strings.CutPrefix(seen["/etc/hosts"], r.hosts); copied && r.hosts != "" {
		seen["/etc/hosts"] = "the node's" + rest
	}
	return seen
}

// oneLine puts a file in the form that probeFacts gives it.
func oneLine(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.TrimLeft(strings.Join(lines, "; "), "; ")
}

// describeMount gives the type, the flags, the propagation and the size in a line of mountinfo. See proc_pid_mountinfo(5).
func describeMount(fields []string) string {
	separator := slices.Index(fields, "-")
	parts := []string{fields[separator+1], fields[5]}
	for _, propagation := range fields[6:separator] {
		kind, _, _ := strings.Cut(propagation, ":")
		parts = append(parts, kind)
	}
	for option := range strings.SplitSeq(fields[len(fields)-1], ",") {
		if strings.HasPrefix(option, "size=") {
			parts = append(parts, option)
		}
	}
	return strings.Join(parts, " ")
}
