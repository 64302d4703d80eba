package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Methods returns the names of all CRI calls.
func Methods() (names []string) {
	for _, service := range []grpc.ServiceDesc{cri.RuntimeService_ServiceDesc, cri.ImageService_ServiceDesc} {
		for _, method := range service.Methods {
			names = append(names, method.MethodName)
		}
		for _, stream := range service.Streams {
			names = append(names, stream.StreamName)
		}
	}
	slices.Sort(names)
	return names
}

// CheckName refuses a name that is not valid, and offers the nearest one that is.
func CheckName(what, name string, valid []string) error {
	if slices.Contains(valid, name) {
		return nil
	}
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name[:min(len(name), 100)]), strings.ToLower(candidate))
	}
	return fmt.Errorf("there is no %s %.100q; did you mean %s?", what, name, slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) }))
}

// OnlyAsks reports whether a method changes nothing.
func OnlyAsks(method string) bool {
	return strings.HasPrefix(method, "List") || strings.HasPrefix(method, "Stream") ||
		strings.HasSuffix(method, "Status") || strings.HasSuffix(method, "Stats") ||
		method == "Version" || method == "ImageFsInfo" || method == "RuntimeConfig"
}
