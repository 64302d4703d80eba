package cri

import (
	"fmt"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/ocispec"
	"crib/sandbox/api"
)

// recordFile returns the path of the record in a pod's or container's folder. It is written
// last and removed first, so a folder without one is left over from a crash.
func recordFile(dir string) string { return filepath.Join(dir, "record.json") }

// podRecord is the part of a pod that is stored on disk.
type podRecord struct {
	ID        string                        `json:"id"`
	CreatedAt time.Time                     `json:"createdAt"`
	Config    message[cri.PodSandboxConfig] `json:"config"`
	Hostname  string                        `json:"hostname"`
	Handler   string                        `json:"runtimeHandler,omitempty"`
	Warnings  []string                      `json:"warnings,omitempty"`
}

// complete reports whether a record that was read from the folder id has all that the server relies on.
func (p podRecord) complete(id string) bool { return p.ID == id && p.Config.value != nil }

// pod is a record, and what the node says of it. A stopped pod never runs again:
//
//	RunPodSandbox --> READY --StopPodSandbox, or the node ends--> NOTREADY
type pod struct {
	podRecord
	// lifecycle is held for writing by stop and remove, and for reading while a container is created.
	lifecycle sync.RWMutex
	running   *api.Pod // nil once stopped
}

func (p *pod) config() *cri.PodSandboxConfig { return p.Config.value }

// name must be unique among the pods.
func (p *pod) name() string {
	m := p.config().GetMetadata()
	return fmt.Sprintf("%s_%s_%s_%d", m.GetName(), m.GetNamespace(), m.GetUid(), m.GetAttempt())
}

// containerRecord is the part of a container that is stored on disk.
type containerRecord struct {
	ID        string                       `json:"id"`
	PodID     string                       `json:"podId"`
	CreatedAt time.Time                    `json:"createdAt"`
	Config    message[cri.ContainerConfig] `json:"config"`
	ImageID   string                       `json:"imageId"`
	ImageRef  string                       `json:"imageRef"`
	ImageName string                       `json:"imageName"`
	Layers    [][]string                   `json:"layers"` // of the image, then of each image volume
	Spec      *specs.Spec                  `json:"spec"`
	LogPath   string                       `json:"logPath"`
	// Resources replaces those of Config after an update.
	Resources  *message[cri.LinuxContainerResources] `json:"resources,omitempty"`
	StopSignal syscall.Signal                        `json:"stopSignal"`
	Warnings   []string                              `json:"warnings,omitempty"`
	// InventedCPUs says that the cpuset among the resources is not in Spec.
	InventedCPUs bool `json:"inventedCPUs,omitempty"`
}

func (c containerRecord) complete(id string) bool {
	return c.ID == id && c.Config.value != nil && c.Spec != nil && c.Spec.Process != nil && c.Spec.Linux != nil
}

// container is a record, and what the node says of it. Its state only moves forward:
//
//	CreateContainer --> CREATED --StartContainer--> RUNNING --exit or stop--> EXITED
//	                       '------------------ a failed start -----------------^
type container struct {
	containerRecord
	name string // CreateContainer refuses one that is in use
	// lifecycle is held by update and remove, and to write a status that no node will.
	lifecycle sync.Mutex
	meter     meter
	status    api.Status
}

func (c *container) config() *cri.ContainerConfig { return c.Config.value }

func (c *containerRecord) resources() *cri.LinuxContainerResources {
	if c.Resources != nil {
		return c.Resources.value
	}
	return c.Config.value.GetLinux().GetResources()
}

// enforcedLimitsLocked returns the limits, or nil if the container has no cgroup to enforce them.
func (c *container) enforcedLimitsLocked() *cri.LinuxContainerResources {
	if c.Spec.Linux.CgroupsPath == "" {
		return nil
	}
	return c.resources()
}

// reportedLimitsLocked returns the enforced limits, and a cpuset of invented CPUs too.
func (c *container) reportedLimitsLocked() *cri.LinuxContainerResources {
	limits := c.enforcedLimitsLocked()
	if limits == nil && c.InventedCPUs {
		return ocispec.Cpuset(c.resources())
	}
	return limits
}

// newContainer names a container as containerd does. The name lacks the pod's attempt, so a container
// in an earlier sandbox of the same pod holds it too.
func newContainer(fields containerRecord, p *pod) *container {
	own, pods := fields.Config.value.GetMetadata(), p.config().GetMetadata()
	name := fmt.Sprintf("%s_%s_%s_%s_%d",
		own.GetName(), pods.GetName(), pods.GetNamespace(), pods.GetUid(), own.GetAttempt())
	return &container{containerRecord: fields, name: name}
}

// message stores a protobuf message in its standard JSON form.
type message[T any] struct{ value *T }

func (m message[T]) MarshalJSON() ([]byte, error) {
	return protojson.Marshal(any(m.value).(proto.Message))
}

func (m *message[T]) UnmarshalJSON(data []byte) error {
	m.value = new(T)
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, any(m.value).(proto.Message))
}
