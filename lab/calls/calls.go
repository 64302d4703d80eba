// Package calls is the lab's one table of the methods that a kubelet calls: of the CRI, its plugins and the API
// server. The log, the trace and the fault rules all read it, so a new method needs only a row here besides its
// handler.
package calls

import (
	"maps"
	"slices"

	"crib/internal/usertext"
)

// Effect is what a call does to the runtime's state.
type Effect int

const (
	// Other is for a call that is neither a query nor a change, such as Exec.
	Other Effect = iota
	// Query is for a call that only reads state. A kubelet polls with these.
	Query
	// Change is for a call that makes, changes or removes a pod, a container, an image or a setting.
	Change
)

// Subject is what a request names. One that names a container also names that container's pod.
type Subject int

const (
	Node Subject = iota
	Pod
	Container
)

// Reply is the form of a call's answer.
type Reply int

const (
	Single  Reply = iota // one message
	Stream               // many messages
	Session              // a URL, at which the client opens a streaming session
)

// Method is one row of the table.
type Method struct {
	Effect  Effect
	Subject Subject
	Reply   Reply
}

// table has a row for each method. A test compares it with the protobuf definitions.
var table = map[string]Method{
	"Version":             {Query, Node, Single},
	"Status":              {Query, Node, Single},
	"RuntimeConfig":       {Query, Node, Single},
	"UpdateRuntimeConfig": {Change, Node, Single},
	"GetContainerEvents":  {Other, Node, Stream},

	"RunPodSandbox":             {Change, Pod, Single},
	"StopPodSandbox":            {Change, Pod, Single},
	"RemovePodSandbox":          {Change, Pod, Single},
	"UpdatePodSandboxResources": {Change, Pod, Single},
	"PodSandboxStatus":          {Query, Pod, Single},
	"CheckpointPod":             {Other, Pod, Single},
	"RestorePod":                {Other, Node, Single},
	"ListPodSandbox":            {Query, Node, Single},
	"StreamPodSandboxes":        {Query, Node, Stream},

	"CreateContainer":          {Change, Container, Single},
	"StartContainer":           {Change, Container, Single},
	"StopContainer":            {Change, Container, Single},
	"RemoveContainer":          {Change, Container, Single},
	"UpdateContainerResources": {Change, Container, Single},
	"ReopenContainerLog":       {Other, Container, Single},
	"CheckpointContainer":      {Other, Container, Single},
	"ContainerStatus":          {Query, Container, Single},
	"ListContainers":           {Query, Node, Single},
	"StreamContainers":         {Query, Node, Stream},

	"ExecSync":    {Other, Container, Single},
	"Exec":        {Other, Container, Session},
	"Attach":      {Other, Container, Session},
	"PortForward": {Other, Pod, Session},

	"ContainerStats":          {Query, Container, Single},
	"PodSandboxStats":         {Query, Pod, Single},
	"ListContainerStats":      {Query, Node, Single},
	"ListPodSandboxStats":     {Query, Node, Single},
	"ListMetricDescriptors":   {Query, Node, Single},
	"ListPodSandboxMetrics":   {Query, Node, Single},
	"StreamContainerStats":    {Query, Node, Stream},
	"StreamPodSandboxStats":   {Query, Node, Stream},
	"StreamPodSandboxMetrics": {Query, Node, Stream},

	"PullImage":    {Change, Pod, Single},
	"RemoveImage":  {Change, Node, Single},
	"ImageStatus":  {Query, Node, Single},
	"ImageFsInfo":  {Query, Node, Single},
	"ListImages":   {Query, Node, Single},
	"StreamImages": {Query, Node, Stream},

	// A device plugin. Register is the one call that a plugin makes to the kubelet.
	"Register":               {Other, Node, Single},
	"GetDevicePluginOptions": {Other, Node, Single},
	"ListAndWatch":           {Other, Node, Stream},
	"GetPreferredAllocation": {Other, Node, Single},
	"Allocate":               {Change, Node, Single},
	"PreStartContainer":      {Change, Node, Single},

	// The registration of a DRA or a CSI driver.
	"GetInfo":                  {Other, Node, Single},
	"NotifyRegistrationStatus": {Other, Node, Single},

	// A DRA driver.
	"NodePrepareResources":   {Change, Node, Single},
	"NodeUnprepareResources": {Change, Node, Single},
	"NodeWatchResources":     {Other, Node, Stream},

	// A CSI driver's identity service, and its node service.
	"GetPluginInfo":         {Other, Node, Single},
	"GetPluginCapabilities": {Query, Node, Single},
	"Probe":                 {Query, Node, Single},
	"NodeGetInfo":           {Other, Node, Single},
	"NodeGetCapabilities":   {Query, Node, Single},
	"NodeStageVolume":       {Change, Node, Single},
	"NodePublishVolume":     {Change, Node, Single},
	"NodeExpandVolume":      {Change, Node, Single},
	"NodeUnpublishVolume":   {Change, Node, Single},
	"NodeUnstageVolume":     {Change, Node, Single},
	"NodeGetVolumeStats":    {Query, Node, Single},
	"NodeGetVolumeHealth":   {Query, Node, Single},
	"NodeGetStorageHealth":  {Query, Node, Single},
}

// Events is the one streamed call whose messages are each about one pod or container.
const Events = "GetContainerEvents"

// Named returns a method's row, or a zero one for an unknown name.
func Named(name string) Method {
	if IsRequest(name) {
		return requestRow(name)
	}
	return table[name]
}

// IsQuery reports whether the named method only reads state.
func IsQuery(name string) bool { return Named(name).Effect == Query }

// Names returns the names of all methods: those of gRPC, sorted, and then the API server's.
func Names() []string { return append(slices.Sorted(maps.Keys(table)), requestNames()...) }

// Check refuses a name that no method has, and suggests the nearest.
func Check(name string) error { return usertext.CheckName("method", name, Names()) }
