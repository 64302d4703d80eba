package calls

import (
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1"
	healthalpha "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// Service is the definition of a gRPC service, and a name under which it is called.
type Service struct {
	Name string
	protoreflect.ServiceDescriptor
}

// OfRuntime returns the CRI's services.
func OfRuntime() []Service {
	return []Service{
		service(cri.RuntimeService_ServiceDesc.ServiceName), service(cri.ImageService_ServiceDesc.ServiceName),
	}
}

// OfPlugins returns the services between a kubelet and its plugins.
func OfPlugins() []Service {
	resources := service(dra.DRAPlugin_ServiceDesc.ServiceName)
	watch := service(health.DRAResourceHealth_ServiceDesc.ServiceName)
	return []Service{
		service(deviceplugin.Registration_ServiceDesc.ServiceName),
		service(deviceplugin.DevicePlugin_ServiceDesc.ServiceName),
		service(registration.Registration_ServiceDesc.ServiceName), resources, watch,
		service(csi.Identity_ServiceDesc.ServiceName), service(csi.Node_ServiceDesc.ServiceName),
		// An older driver speaks these, whose messages are the same on the wire.
		{"k8s.io.kubelet.pkg.apis.dra.v1beta1.DRAPlugin", resources.ServiceDescriptor},
		{healthalpha.DRAResourceHealth_ServiceDesc.ServiceName, watch.ServiceDescriptor},
	}
}

func service(name string) Service {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name)) // it is imported above
	return Service{name, found.(protoreflect.ServiceDescriptor)}
}

// descriptor returns nil for a name that is not in the table.
func descriptor(name string) protoreflect.MethodDescriptor {
	for _, service := range slices.Concat(OfRuntime(), OfPlugins()) {
		if method := service.Methods().ByName(protoreflect.Name(name)); method != nil {
			return method
		}
	}
	return nil
}

// OfPlugin reports whether a plugin serves the method, and not the runtime.
func OfPlugin(name string) bool {
	ofRuntime := new(cri.VersionRequest).ProtoReflect().Descriptor().ParentFile()
	return !IsRequest(name) && descriptor(name).ParentFile() != ofRuntime
}

// SampleReply returns a reply of the method that has each nested message, and one item in each list of those.
func SampleReply(name string) proto.Message {
	reply := NewMessage(descriptor(name).Output())
	fill(reply)
	return reply.Interface()
}

// NewMessage returns an empty message of a type that some Service has.
func NewMessage(of protoreflect.MessageDescriptor) protoreflect.Message {
	messageType, _ := protoregistry.GlobalTypes.FindMessageByName(of.FullName()) // registered with its descriptor
	return messageType.New()
}

// fill populates a sample message, recursively. Its strings are digits, so that a filter can also parse them as
// numbers.
func fill(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap():
		case field.IsList() && field.Message() != nil:
			fill(message.Mutable(field).List().AppendMutable().Message())
		case field.IsList():
		case field.Message() != nil:
			fill(message.Mutable(field).Message())
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOfString("0"))
		}
	}
}
