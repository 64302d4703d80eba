package methods

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

func TestTableAgreesWithTheAPIs(t *testing.T) {
	count := 0
	for _, name := range []string{
		cri.RuntimeService_ServiceDesc.ServiceName, cri.ImageService_ServiceDesc.ServiceName,
		deviceplugin.DevicePlugin_ServiceDesc.ServiceName, dra.DRAPlugin_ServiceDesc.ServiceName,
		health.DRAResourceHealth_ServiceDesc.ServiceName, registration.Registration_ServiceDesc.ServiceName,
	} {
		service, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
		if err != nil {
			t.Fatal(err)
		}
		declared := service.(protoreflect.ServiceDescriptor).Methods()
		for m := range declared.Len() {
			count++
			method := declared.Get(m)
			row, listed := table[string(method.Name())]
			want := Method{row.Effect, subjectOf(t, method.Input()), replyOf(method)}
			if !listed || row != want {
				t.Errorf("%s: the table has %+v (listed: %v), want %+v", method.Name(), row, listed, want)
			}
		}
	}
	if len(table) != count {
		t.Errorf("the table has %d methods, and the APIs %d", len(table), count)
	}
}

func replyOf(method protoreflect.MethodDescriptor) Reply {
	switch {
	case method.IsStreamingServer():
		return Stream
	case method.Output().Fields().ByName("url") != nil:
		return Session
	}
	return Single
}

// subjectOf is what TargetOf finds in a request whose every string is set.
func subjectOf(t *testing.T, input protoreflect.MessageDescriptor) Subject {
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(input.FullName())
	if err != nil {
		t.Fatal(err)
	}
	request := messageType.New()
	fillStrings(request)
	switch target := TargetOf(request.Interface()); {
	case target.ContainerID != "" || target.ContainerName != "":
		return Container
	case target != Target{}:
		return Pod
	}
	return Node
}

func fillStrings(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsList() || field.IsMap():
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOfString("x"))
		case field.Kind() == protoreflect.MessageKind:
			fillStrings(message.Mutable(field).Message())
		}
	}
}
