package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"crib/internal/cause"
)

// resolveIndex picks the image for this machine from the entries of an index.
func resolveIndex(ctx context.Context, open opener, entries []v1.Descriptor, depth int) (plan, error) {
	if depth >= maxIndexDepth {
		return plan{}, cause.Invalid.Errorf("indexes are nested deeper than the limit of %d", maxIndexDepth)
	}
	candidates := slices.DeleteFunc(slices.Clone(entries), func(entry v1.Descriptor) bool {
		return !matchesPlatform(entry)
	})
	if len(candidates) == 0 {
		return plan{}, noPlatformError(entries)
	}
	slices.SortStableFunc(candidates, comparePlatforms)
	// The 32-bit image is for an index that lists no better one, not for a mirror that has lost it.
	candidates = slices.DeleteFunc(candidates, func(entry v1.Descriptor) bool {
		return entry.Platform != nil && entryRank(entry) > entryRank(candidates[0])
	})

	// An entry that names no platform may turn out to be a signature, or an image for another
	// machine. And a saved archive may hold only some of the entries. So go on to the next.
	var emulated []plan
	var failure error
	for _, entry := range candidates[:min(len(candidates), maxCandidates)] {
		p, err := resolveEntry(ctx, open, entry, depth+1)
		switch {
		case err == nil && (entry.Platform != nil || architectureRank(p.architecture) >= 0):
			return p, nil
		case err == nil:
			emulated = append(emulated, p)
		case !isAttachment(err) && !errors.Is(err, cause.NotFound) && !errors.Is(err, cause.Invalid):
			return plan{}, err
		case failure == nil || isAttachment(failure):
			failure = err
		}
	}
	if emulated != nil {
		return emulated[0], nil
	}
	return plan{}, failure
}

func resolveEntry(ctx context.Context, open opener, entry v1.Descriptor, depth int) (plan, error) {
	document, err := open.document(ctx, entry)
	if err != nil {
		return plan{}, fmt.Errorf("manifest for linux/%s: %w", runtime.GOARCH, err)
	}
	return resolve(ctx, open, document, depth)
}

func matchesPlatform(entry v1.Descriptor) bool {
	if !entry.MediaType.IsImage() && !entry.MediaType.IsIndex() {
		return false
	}
	p := entry.Platform
	return p == nil || isLinux(p.OS) && architectureRank(p.Architecture) >= 0
}

func isLinux(os string) bool { return os == "" || strings.EqualFold(os, "linux") }

// architectureRank is 0 for this machine's architecture, 1 for its 32-bit relative, and -1 for any other.
func architectureRank(architecture string) int {
	architecture = strings.ToLower(architecture)
	goNames := map[string]string{"x86_64": "amd64", "x86-64": "amd64", "i386": "386", "aarch64": "arm64", "armhf": "arm"}
	architecture = cmp.Or(goNames[architecture], architecture)
	switch {
	case architecture == runtime.GOARCH:
		return 0
	case architecture == "386" && runtime.GOARCH == "amd64", architecture == "arm" && runtime.GOARCH == "arm64":
		return 1
	}
	return -1
}

// comparePlatforms puts the best entry first, and those that name no platform last.
// It prefers the lowest variant, as amd64/v1 over amd64/v3: that runs on every processor of its architecture.
func comparePlatforms(a, b v1.Descriptor) int {
	order := cmp.Compare(entryRank(a), entryRank(b))
	if order != 0 || a.Platform == nil {
		return order
	}
	return cmp.Compare(a.Platform.Variant, b.Platform.Variant)
}

func entryRank(entry v1.Descriptor) int {
	if entry.Platform == nil {
		return 2
	}
	return architectureRank(entry.Platform.Architecture)
}

func noPlatformError(entries []v1.Descriptor) error {
	var offered []string
	for _, entry := range entries {
		if entry.Platform != nil && entry.Platform.OS != attestationOS {
			offered = append(offered, entry.Platform.String())
		}
	}
	if offered == nil {
		return attachmentError{cause.NotFound.Errorf("the index lists no image")}
	}
	return cause.NotFound.Errorf("no image for linux/%s, only for %q", runtime.GOARCH, sortedSet(offered))
}
