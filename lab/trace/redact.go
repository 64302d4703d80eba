package trace

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	redacted = "REDACTED"
	// lastApplied is an annotation that repeats a pod's whole manifest, environment included.
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	// minSecret is the length of the shortest value that is looked for inside other text. A "1" is everywhere.
	minSecret = 4
)

// A redactor has the values of a container's variables, the longest first.
// The kubelet puts those into the container's commands, wherever they say $(NAME).
type redactor []string

func newRedactor(env []*cri.KeyValue) (r redactor) {
	for _, variable := range env {
		if len(variable.GetValue()) > 0 {
			r = append(r, string(variable.GetValue()))
		}
	}
	slices.SortFunc(r, func(a, b string) int { return len(b) - len(a) })
	return r
}

func (r redactor) text(text string) string {
	for _, value := range r {
		if len(value) >= minSecret {
			text = strings.ReplaceAll(text, value, redacted)
		}
	}
	return text
}

// words also redacts a short value, where it is a whole word or follows a flag's "=".
func (r redactor) words(words []string) {
	for i, word := range words {
		value := word[strings.Index(word, "=")+1:]
		if slices.Contains(r, value) {
			word = strings.TrimSuffix(word, value) + redacted
		}
		words[i] = r.text(word)
	}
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
	case *cri.ContainerConfig:
		r.words(m.GetCommand())
		r.words(m.GetArgs())
	case interface{ GetCmd() []string }:
		r.words(m.GetCmd())
	case *cri.ContainerStatus:
		m.Message = r.text(m.GetMessage())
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
