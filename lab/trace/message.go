package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	redacted   = "REDACTED"
	maxMessage = 256 << 10
	// lastApplied is an annotation that repeats a pod's whole manifest, environment included.
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

// describe adds a message to an event: as a summary, and as JSON without its secrets.
func describe(e Event, message proto.Message, withSecrets bool) Event {
	if message == nil {
		return e
	}
	if output, ok := message.(*cri.ExecSyncResponse); ok {
		stdout, stderr := output.GetStdout(), output.GetStderr()
		e.Text = fmt.Sprintf("exit code %d, %d bytes of stdout, %d of stderr",
			output.GetExitCode(), len(stdout), len(stderr))
		e.Payload = slices.Concat(stdout[:min(len(stdout), MaxPayload/2)], stderr[:min(len(stderr), MaxPayload/2)])
		message = &cri.ExecSyncResponse{ExitCode: output.GetExitCode()}
	}
	if size := proto.Size(message); size > maxMessage {
		e.Text = fmt.Sprintf("a message of %d bytes, too large to keep", size)
		return e
	}
	if withSecrets {
		e.Unredacted = toJSON(message)
	}
	message = redact(message)
	e.Message, e.Text = toJSON(message), cmp.Or(e.Text, summarise(message))
	return e
}

func toJSON(message proto.Message) json.RawMessage {
	data, _ := protojson.Marshal(message) // only invalid UTF-8 fails, which gRPC refuses; the message is then left out
	return data
}

func redact(message proto.Message) proto.Message {
	message = proto.Clone(message)
	_ = protorange.Range(message.ProtoReflect(), func(values protopath.Values) error {
		if part, ok := values.Index(-1).Value.Interface().(protoreflect.Message); ok {
			redactFields(part.Interface())
		}
		return nil
	})
	return message
}

func redactFields(message proto.Message) {
	hide := func(fields ...*string) {
		for _, field := range fields {
			if *field != "" {
				*field = redacted
			}
		}
	}
	hideToken := func(url *string) { *url = (*url)[:strings.LastIndex(*url, "/")+1] + redacted }
	switch m := message.(type) {
	case *cri.AuthConfig:
		hide(&m.Username, &m.Password, &m.Auth, &m.IdentityToken, &m.RegistryToken)
	case *cri.KeyValue:
		m.Value = redactedBytes
	case *cri.ExecResponse:
		hideToken(&m.Url)
	case *cri.AttachResponse:
		hideToken(&m.Url)
	case *cri.PortForwardResponse:
		hideToken(&m.Url)
	}
	// Verbose info has the environment in it, as JSON within JSON.
	if m, ok := message.(interface{ GetInfo() map[string]string }); ok {
		for key := range m.GetInfo() {
			m.GetInfo()[key] = redacted
		}
	}
	if m, ok := message.(interface{ GetAnnotations() map[string]string }); ok {
		if annotations := m.GetAnnotations(); annotations[lastApplied] != "" {
			annotations[lastApplied] = redacted
		}
	}
}

// redactedBytes is what encodes to "REDACTED" in base64, which is how JSON shows bytes.
var redactedBytes = []byte{0x44, 0x40, 0xc0, 0x09, 0x31, 0x03}

// summarise picks what a person would look for first. The scope has the pod and the container already.
func summarise(message proto.Message) string {
	switch m := message.(type) {
	case *cri.RunPodSandboxRequest:
		return fmt.Sprint("attempt ", m.GetConfig().GetMetadata().GetAttempt())
	case *cri.RunPodSandboxResponse:
		return shortID(m.GetPodSandboxId())
	case *cri.CreateContainerRequest:
		image := m.GetConfig().GetImage()
		parts := []string{cmp.Or(image.GetUserSpecifiedImage(), image.GetImage())}
		for _, device := range m.GetConfig().GetCDIDevices() {
			parts = append(parts, device.GetName())
		}
		return joinParts(parts)
	case *cri.CreateContainerResponse:
		return shortID(m.GetContainerId())
	case *cri.StopContainerRequest:
		return fmt.Sprintf("grace %d s", m.GetTimeout())
	case *cri.ContainerStatusResponse:
		return m.GetStatus().GetState().String()
	case *cri.PodSandboxStatusResponse:
		return strings.TrimSpace(m.GetStatus().GetState().String() + " " + m.GetStatus().GetNetwork().GetIp())
	case *cri.PullImageResponse:
		return shortID(m.GetImageRef())
	case *cri.ListPodSandboxResponse:
		return fmt.Sprint(len(m.GetItems()), " listed")
	case *cri.ListContainersResponse:
		return fmt.Sprint(len(m.GetContainers()), " listed")
	case *cri.ListImagesResponse:
		return fmt.Sprint(len(m.GetImages()), " listed")
	case interface{ GetCmd() []string }:
		return fmt.Sprintf("%.200q", m.GetCmd())
	case interface{ GetImage() *cri.ImageSpec }:
		return m.GetImage().GetImage()
	case interface{ GetUrl() string }:
		return m.GetUrl()
	}
	return summarisePlugin(message)
}

// joinParts cuts a long list short: a container may have hundreds of devices.
func joinParts(parts []string) string { return fmt.Sprintf("%.300s", strings.Join(parts, ", ")) }

func shortID(id string) string { return fmt.Sprintf("%.13s", strings.TrimPrefix(id, "sha256:")) }
