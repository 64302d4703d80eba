package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"log/slog"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"crib/internal/cause"
)

// A plan is an image that is yet to be unpacked.
type plan struct {
	image  imageRecord // without its Layers
	layers []layerPlan // lowest first

	architecture string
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
	case m.SchemaVersion == 1:
		return plan{}, cause.Invalid.Errorf("the manifest has schema version 1, and only 2 is supported")
	case m.Manifests != nil:
		return resolveIndex(ctx, open, m.Manifests, depth)
	case !isImageConfig(m.Config.MediaType):
		err := cause.Invalid.Errorf("not a container image: its config has type %q", m.Config.MediaType)
		return plan{}, attachmentError{err}
	}
	blobs := slices.DeleteFunc(slices.Clone(m.Layers), func(blob v1.Descriptor) bool { return !isLayer(blob) })
	if len(blobs) == 0 && len(m.Layers) > 0 { // cosign gives a signature the config of an image
		err := cause.Corrupt.Errorf("not a container image: its layers have type %q", m.Layers[0].MediaType)
		return plan{}, attachmentError{err}
	}
	config, err := open.document(ctx, m.Config)
	if err != nil {
		return plan{}, fmt.Errorf("config: %w", err)
	}
	layers := make([]layerPlan, len(blobs))
	for i, blob := range blobs {
		if blob.Digest == (v1.Hash{}) {
			return plan{}, cause.Corrupt.Errorf("the manifest gives no digest for layer %d", i+1)
		}
		layers[i] = layerPlan{digest: blob.Digest, size: blob.Size, open: func(ctx context.Context) (io.ReadCloser, error) {
			return open.blob(ctx, blob)
		}}
	}
	return newPlan(config, layers)
}

// newPlan pairs the layers with the diff ids in the config.
func newPlan(config []byte, layers []layerPlan) (plan, error) {
	file, err := v1.ParseConfigFile(bytes.NewReader(config))
	switch {
	case err != nil:
		return plan{}, cause.Corrupt.Errorf("config: %w", err)
	case file.OS == attestationOS:
		return plan{}, attachmentError{cause.Invalid.Errorf("not a container image, but an attestation")}
	case !isLinux(file.OS):
		return plan{}, cause.Invalid.Errorf("the image is for %q, not for Linux", file.OS)
	case len(layers) > maxLayers:
		return plan{}, cause.Invalid.Errorf("the image has %d layers, past the limit of %d", len(layers), maxLayers)
	case len(file.RootFS.DiffIDs) != len(layers):
		return plan{}, cause.Corrupt.Errorf("the image has %d layers, but its config lists %d",
			len(layers), len(file.RootFS.DiffIDs))
	}
	id := digestOf(config).String()
	if file.Architecture != "" && architectureRank(file.Architecture) < 0 {
		slog.Warn("the image is for another architecture, and runs only under an emulator",
			"id", id, "architecture", file.Architecture)
	}
	for i := range layers {
		layers[i].diffID = file.RootFS.DiffIDs[i]
	}
	if len(layers) == 0 {
		layers = []layerPlan{layerFrom(nil)} // overlayfs needs at least one lower directory
	}
	image := imageRecord{ID: id, Config: file.Config, ConfigSize: uint64(len(config))}
	return plan{image, layers, file.Architecture}, nil
}

func layerFrom(tar []byte) layerPlan {
	return layerPlan{size: int64(len(tar)), diffID: digestOf(tar), open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(tar)), nil
	}}
}

// blob opens a blob, unless the descriptor has its content inline.
func (open opener) blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if len(blob.Data) > 0 && int64(len(blob.Data)) == blob.Size {
		return io.NopCloser(bytes.NewReader(blob.Data)), nil
	}
	return open(ctx, blob)
}

func (open opener) document(ctx context.Context, blob v1.Descriptor) ([]byte, error) {
	body, err := open.blob(ctx, blob)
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
	case digest == "":
		return data, nil
	}
	want, err := v1.NewHash(digest)
	if err != nil {
		return nil, cause.Corrupt.Errorf("its digest: %w", err)
	}
	hash := newHash(want)
	hash.Write(data)
	if got := sumOf(hash, want); got != want {
		return nil, cause.Corrupt.Errorf("its digest is %s, but should be %s", got, want)
	}
	return data, nil
}

// newHash returns the hash that a digest was made with. Parsing a v1.Hash admits only these two.
func newHash(digest v1.Hash) hash.Hash {
	if digest.Algorithm == "sha512" {
		return sha512.New()
	}
	return sha256.New()
}

// sumOf returns what a hash from newHash(like) has summed.
func sumOf(h hash.Hash, like v1.Hash) v1.Hash {
	return v1.Hash{Algorithm: like.Algorithm, Hex: hex.EncodeToString(h.Sum(nil))}
}

func digestOf(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}
