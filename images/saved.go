package images

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"crib/internal/cause"
)

// plans detects the directory's format, and returns a plan for each image in it.
func (f savedDir) plans(ctx context.Context) ([]plan, error) {
	version, _ := f.read("version", "") // only the docker-dir format has this file
	if strings.HasPrefix(string(version), "Directory Transport") {
		return nil, cause.Invalid.Errorf(
			"the docker-dir format is not supported: save the image as docker-archive, oci-archive or oci-dir")
	}
	// A newer `docker save` writes both files. Prefer manifest.json: only it says which platform was saved.
	if _, err := fs.Stat(f.FS, "manifest.json"); err == nil {
		return f.dockerPlans()
	}
	if _, err := fs.Stat(f.FS, "index.json"); err == nil {
		return f.layoutPlans(ctx)
	}
	return nil, cause.Invalid.Errorf("found neither manifest.json nor index.json: " +
		"want the output of `docker save` or `podman save`, or an OCI layout")
}

func (f savedDir) dockerPlans() ([]plan, error) {
	type savedImage struct {
		Config           string
		RepoTags, Layers []string
	}
	saved, err := readJSON[[]savedImage](f, "manifest.json")
	if err != nil {
		return nil, err
	}
	var plans []plan
	for _, image := range saved {
		config, err := f.read(image.Config, digestInName(image.Config))
		if err != nil {
			return nil, err
		}
		layers := make([]layerPlan, len(image.Layers))
		for i, name := range image.Layers {
			size, err := f.size(name)
			if err != nil {
				return nil, err
			}
			layers[i] = layerPlan{size: size, open: func(context.Context) (io.ReadCloser, error) { return f.open(name) }}
		}
		p, err := newPlan(config, layers)
		if err != nil {
			return nil, err
		}
		for _, name := range image.RepoTags {
			if err := p.image.addName(name); err != nil {
				return nil, err
			}
		}
		plans = append(plans, p)
	}
	if len(plans) == 0 {
		return nil, cause.Invalid.Errorf("manifest.json lists no image")
	}
	return plans, nil
}

// digestInName returns the digest that a file is named for, or "".
func digestInName(name string) string {
	hex := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".json"), "sha256:")
	if digest, err := v1.NewHash("sha256:" + hex); err == nil {
		return digest.String()
	}
	return ""
}

func (f savedDir) layoutPlans(ctx context.Context) ([]plan, error) {
	top, err := readJSON[manifest](f, "index.json")
	if err != nil {
		return nil, err
	}
	open := opener(func(_ context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
		return f.open(path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex))
	})
	var plans []plan
	var passedOver error
	for _, entry := range top.Manifests {
		if !matchesPlatform(entry) {
			continue
		}
		p, err := resolveEntry(ctx, open, entry, 0)
		if isAttachment(err) {
			slog.Info("passing over an entry of a layout", "digest", entry.Digest.String(), "reason", err)
			passedOver = err
			continue
		} else if err != nil {
			return nil, err
		}
		if name := layoutName(entry); name != "" {
			if err := p.image.addName(name); err != nil {
				return nil, err
			}
		}
		plans = append(plans, p)
	}
	if len(plans) == 0 {
		return nil, cmp.Or(passedOver, noPlatformError(top.Manifests))
	}
	return plans, nil
}

// layoutName returns an entry's image name, or "".
// The OCI annotation often holds a bare tag such as "latest", which is not a name.
func layoutName(entry v1.Descriptor) string {
	if name := entry.Annotations["io.containerd.image.name"]; name != "" {
		return name
	}
	if name := entry.Annotations["org.opencontainers.image.ref.name"]; strings.ContainsAny(name, "/:") {
		return name
	}
	return ""
}

// addName records a name that has a tag. It ignores one with a digest:
// saving may have rewritten the manifest, and then the digest would be wrong.
func (r *imageRecord) addName(name string) error {
	named, err := parseName(name)
	if err != nil {
		return err
	}
	if _, hasDigest := named.(reference.Digested); !hasDigest {
		r.Tags = append(r.Tags, named.String())
	}
	return nil
}
