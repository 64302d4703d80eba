package images

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"crib/internal/cause"
)

// A plan is an image that is yet to be unpacked.
type plan struct {
	image  imageRecord // without its Layers
	layers []layerPlan // lowest first
}

type layerPlan struct {
	digest v1.Hash // of the blob; `docker save` gives none
	size   int64   // of the blob
	diffID v1.Hash // of the tar inside
	open   func(context.Context) (io.ReadCloser, error)
}

// An opener reads manifests and blobs from a registry or an OCI layout.
type opener func(context.Context, v1.Descriptor) (io.ReadCloser, error)

// manifest has the fields of both an image's manifest and an index, in Docker's format or OCI's.
type manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	Manifests     []v1.Descriptor `json:"manifests"`
	Config        v1.Descriptor   `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

// resolve makes a plan from a manifest. Given an index, which lists a manifest
// for each platform, it picks the one for this machine.
func resolve(ctx context.Context, open opener, document []byte, depth int) (plan, error) {
	var m manifest
	err := json.Unmarshal(document, &m)
	switch {
	case err != nil:
		return plan{}, cause.Corrupt.Errorf("manifest: %w", err)
	case m.SchemaVersion != 2:
		return plan{}, cause.Invalid.Errorf("the manifest has schema version %d, and only 2 is supported", m.SchemaVersion)
	case m.Manifests != nil:
		return resolveIndex(ctx, open, m.Manifests, depth)
	case m.Config.MediaType != types.OCIConfigJSON && m.Config.MediaType != types.DockerConfigJSON:
		return plan{}, cause.Invalid.Errorf("not a container image: its config has type %q", m.Config.MediaType)
	}
	config, err := open.document(ctx, m.Config)
	if err != nil {
		return plan{}, fmt.Errorf("config: %w", err)
	}
	layers := make([]layerPlan, len(m.Layers))
	for i, blob := range m.Layers {
		if blob.Digest == (v1.Hash{}) {
			return plan{}, cause.Corrupt.Errorf("the manifest gives no digest for layer %d", i+1)
		}
		layers[i] = layerPlan{digest: blob.Digest, size: blob.Size, open: func(ctx context.Context) (io.ReadCloser, error) {
			return open(ctx, blob)
		}}
	}
	return newPlan(config, layers)
}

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
	// Prefer the lowest variant, as amd64/v1 over amd64/v3: it runs on every processor of its architecture.
	slices.SortStableFunc(candidates, func(a, b v1.Descriptor) int { return cmp.Compare(variant(a), variant(b)) })
	var err error
	for _, entry := range candidates[:min(len(candidates), maxCandidates)] {
		var document []byte
		document, err = open.document(ctx, entry)
		if err == nil {
			return resolve(ctx, open, document, depth+1)
		}
		if !errors.Is(err, cause.NotFound) { // a saved archive may hold only some of the entries
			break
		}
	}
	return plan{}, fmt.Errorf("manifest for linux/%s: %w", runtime.GOARCH, err)
}

func matchesPlatform(entry v1.Descriptor) bool {
	return (entry.MediaType.IsImage() || entry.MediaType.IsIndex()) &&
		(entry.Platform == nil || entry.Platform.OS == "linux" && entry.Platform.Architecture == runtime.GOARCH)
}

func variant(entry v1.Descriptor) string {
	if entry.Platform == nil {
		return "~" // sorts after every entry that names a platform
	}
	return entry.Platform.Variant
}

func noPlatformError(entries []v1.Descriptor) error {
	var offered []string
	for _, entry := range entries {
		if entry.Platform != nil && entry.Platform.OS != "unknown" { // "unknown" marks an attestation
			offered = append(offered, entry.Platform.String())
		}
	}
	return cause.NotFound.Errorf("no image for linux/%s, only for %q", runtime.GOARCH, sortedSet(offered))
}

// newPlan pairs the layers with the diff ids in the config.
func newPlan(config []byte, layers []layerPlan) (plan, error) {
	file, err := v1.ParseConfigFile(bytes.NewReader(config))
	switch {
	case err != nil:
		return plan{}, cause.Corrupt.Errorf("config: %w", err)
	case file.OS != "" && file.OS != "linux":
		return plan{}, cause.Invalid.Errorf("the image is for %q, not for Linux", file.OS)
	case len(layers) > maxLayers:
		return plan{}, cause.Invalid.Errorf("the image has %d layers, past the limit of %d", len(layers), maxLayers)
	case len(file.RootFS.DiffIDs) != len(layers):
		return plan{}, cause.Corrupt.Errorf("the image has %d layers, but its config lists %d",
			len(layers), len(file.RootFS.DiffIDs))
	}
	id := digestOf(config).String()
	if file.Architecture != "" && file.Architecture != runtime.GOARCH {
		slog.Warn("the image is for another architecture, and runs only under an emulator",
			"id", id, "architecture", file.Architecture)
	}
	for i := range layers {
		layers[i].diffID = file.RootFS.DiffIDs[i]
	}
	if len(layers) == 0 {
		layers = []layerPlan{layerFrom(nil)} // overlayfs needs at least one lower directory
	}
	return plan{imageRecord{ID: id, Config: file.Config, ConfigSize: uint64(len(config))}, layers}, nil
}

func layerFrom(tar []byte) layerPlan {
	return layerPlan{size: int64(len(tar)), diffID: digestOf(tar), open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(tar)), nil
	}}
}

func (open opener) document(ctx context.Context, blob v1.Descriptor) ([]byte, error) {
	body, err := open(ctx, blob)
	if err != nil {
		return nil, err
	}
	return readDocument(body, blob.Digest.String())
}

// readDocument reads and closes a manifest or a config, and checks it against digest unless that is empty.
func readDocument(body io.ReadCloser, digest string) ([]byte, error) {
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxDocumentBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxDocumentBytes:
		return nil, cause.Invalid.Errorf("larger than the limit of %d bytes", maxDocumentBytes)
	case digest != "" && digestOf(data).String() != digest:
		return nil, cause.Corrupt.Errorf("its digest is %s, but should be %s", digestOf(data), digest)
	}
	return data, nil
}

func digestOf(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}
