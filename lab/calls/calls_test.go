package calls

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
)

func TestTableAgreesWithTheAPIs(t *testing.T) {
	count := 0
	for _, service := range slices.Concat(OfRuntime(), OfPlugins()) {
		if service.Name != string(service.FullName()) {
			continue // an older name
		}
		declared := service.Methods()
		for m := range declared.Len() {
			count++
			method := declared.Get(m)
			row, listed := table[string(method.Name())]
			want := Method{row.Effect, subjectOf(method.Input()), replyOf(method)}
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
func subjectOf(input protoreflect.MessageDescriptor) Subject {
	request := NewMessage(input)
	fill(request)
	switch target := TargetOf(request.Interface()); {
	case target.ContainerID != "" || target.ContainerName != "":
		return Container
	case target.PodID != "" || target.PodName != "":
		return Pod
	}
	return Node
}
