//go:build e2e

package differential

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// withFields adds a fact for each field that a reply has set, such as "field PodSandboxStatus.id". That shows a
// field which only one runtime fills in, even if no other fact is about it. A kubelet may act on its mere presence.
func (f facts) withFields(reply proto.Message) facts {
	reply.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil, field.IsMap():
			f["field "+string(field.Parent().Name())+"."+field.TextName()] = "set"
		case field.IsList():
			for i := range value.List().Len() {
				f.withFields(value.List().Get(i).Message().Interface())
			}
		default:
			f.withFields(value.Message().Interface())
		}
		return true
	})
	return f
}
