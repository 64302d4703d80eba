package trace

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/redact"
)

// lastApplied is an annotation that repeats a pod's whole manifest, environment included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// podTokens is the key under which a kubelet gives a CSI driver the tokens of a pod's service account.
const podTokens = "csi.storage.k8s.io/serviceAccount.tokens"

// SecretsOf returns those of a CSI request. They are for Recorder.Record, since a driver may repeat one in its error.
func SecretsOf(request proto.Message) (secrets []*cri.KeyValue) {
	add := func(value string) { secrets = append(secrets, &cri.KeyValue{Value: []byte(value)}) }
	m, ok := request.(interface {
		hasSecrets
		GetVolumeCapability() *csi.VolumeCapability
	})
	if !ok {
		return nil
	}
	for _, value := range m.GetSecrets() {
		add(value)
	}
	for _, flag := range m.GetVolumeCapability().GetMount().GetMountFlags() {
		add(flag)
	}
	text := m.GetSecrets()[podTokens]
	if m, ok := request.(hasVolumeContext); ok {
		text = cmp.Or(text, m.GetVolumeContext()[podTokens])
	}
	var tokens map[string]struct{ Token string }
	_ = json.Unmarshal([]byte(text), &tokens) // most requests have none
	for _, audience := range tokens {
		add(audience.Token)
	}
	return secrets
}

type (
	hasSecrets       interface{ GetSecrets() map[string]string }
	hasVolumeContext interface{ GetVolumeContext() map[string]string }
)

// A redactor has the values of a container's variables.
// The kubelet puts those into the container's commands, wherever they say $(NAME).
type redactor struct{ redact.Secrets }

func newRedactor(env []*cri.KeyValue) redactor {
	var values []string
	for _, variable := range env {
		values = append(values, string(variable.GetValue()))
	}
	return redactor{redact.Of(values)}
}

func (r redactor) message(message proto.Message) proto.Message {
	message = proto.Clone(message)
	_ = protorange.Range(message.ProtoReflect(), func(values protopath.Values) error {
		if part, ok := values.Index(-1).Value.Interface().(protoreflect.Message); ok {
			r.fields(part.Interface())
		}
		return nil
	})
	return message
}

func (r redactor) fields(message proto.Message) {
	hide := func(fields ...*string) {
		for _, field := range fields {
			if *field != "" {
				*field = redact.Mark
			}
		}
	}
	hideToken := func(url *string) { *url = (*url)[:strings.LastIndex(*url, "/")+1] + redact.Mark }
	switch m := message.(type) {
	case *cri.AuthConfig:
		hide(&m.Username, &m.Password, &m.Auth, &m.IdentityToken, &m.RegistryToken)
	case *cri.KeyValue:
		m.Value = redactedBytes
	case *cri.ContainerConfig:
		r.Words(m.GetCommand())
		r.Words(m.GetArgs())
	case interface{ GetCmd() []string }:
		r.Words(m.GetCmd())
	case *cri.ContainerStatus:
		m.Message = r.Text(m.GetMessage())
	case *cri.ExecResponse:
		hideToken(&m.Url)
	case *cri.AttachResponse:
		hideToken(&m.Url)
	case *cri.PortForwardResponse:
		hideToken(&m.Url)
	case *csi.VolumeCapability_MountVolume: // the CSI spec warns that these may hold a password
		for i := range m.GetMountFlags() {
			hide(&m.MountFlags[i])
		}
	}
	if m, ok := message.(hasSecrets); ok {
		for key := range m.GetSecrets() {
			m.GetSecrets()[key] = redact.Mark
		}
	}
	if m, ok := message.(hasVolumeContext); ok && m.GetVolumeContext()[podTokens] != "" {
		m.GetVolumeContext()[podTokens] = redact.Mark
	}
	// Verbose info has the environment in it, as JSON within JSON.
	if m, ok := message.(interface{ GetInfo() map[string]string }); ok {
		for key := range m.GetInfo() {
			m.GetInfo()[key] = redact.Mark
		}
	}
	if m, ok := message.(interface{ GetAnnotations() map[string]string }); ok {
		if annotations := m.GetAnnotations(); annotations[lastApplied] != "" {
			annotations[lastApplied] = redact.Mark
		}
	}
}

// redactedBytes is what encodes to "REDACTED" in base64, which is how JSON shows bytes.
var redactedBytes = []byte{0x44, 0x40, 0xc0, 0x09, 0x31, 0x03}
