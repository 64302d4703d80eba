package fault

import (
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"crib/lab/calls"
	"crib/lab/trace"
)

// matches reports whether the rule is for a call, a message or a session, leaving aside its counts.
func (r Rule) matches(scope trace.Scope) bool {
	return calls.Matches(r.Method, scope.Method) &&
		(r.Pod == "" || scope.IsPod(r.Pod)) &&
		(r.Container == "" || scope.IsContainer(r.Container)) &&
		(r.Image == "" || isImage(r.Image, scope.Image)) &&
		(r.Plugin == "" || glob(r.Plugin, scope.Plugin)) &&
		// A client outside the sandbox has no name in it, so "crictl" stands for all but the kubelet.
		(r.Caller == "" || (r.Caller == trace.Kubelet) == (scope.Caller == trace.Kubelet))
}

// isImage reports whether pattern matches a spelling of the image: short or in full, with its tag or without.
func isImage(pattern, image string) bool {
	spellings := []string{image}
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		tagged := reference.TagNameOnly(named)
		spellings = append(spellings,
			tagged.String(), reference.FamiliarString(tagged), named.Name(), reference.FamiliarName(named))
	}
	return slices.ContainsFunc(spellings, func(name string) bool { return glob(pattern, name) })
}

// glob is path.Match, except that a star matches slashes too.
func glob(pattern, name string) bool {
	hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	matched, _ := path.Match(hideSlashes(pattern), hideSlashes(name))
	return name != "" && matched
}
