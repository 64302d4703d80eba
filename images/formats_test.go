package images

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"crib/internal/cause"
)

func (d document) edit(change func(*v1.Manifest)) document {
	m := must(v1.ParseManifest(bytes.NewReader(d.data)))
	change(m)
	d.data = must(json.Marshal(m))
	return d
}

// plainIndexOf names no platforms.
func plainIndexOf(documents ...document) document {
	m := v1.IndexManifest{SchemaVersion: 2}
	for _, d := range documents {
		m.Manifests = append(m.Manifests, describe(d.mediaType, d.data))
	}
	return document{types.OCIImageIndex, must(json.Marshal(m)), nil, documents}
}

func attachments() (cosign, notation, attestation document) {
	payload := []byte(`{"critical":{}}`)
	with := func(config, layer types.MediaType) document {
		return manifestOf(configOf(payload), payload).edit(func(m *v1.Manifest) {
			m.Config.MediaType, m.Layers[0].MediaType = config, layer
		})
	}
	return with(types.OCIConfigJSON, "application/vnd.dev.cosign.simplesigning.v1+json"),
		with("application/vnd.cncf.notary.signature", "application/jose+json"),
		with(types.OCIConfigJSON, "application/vnd.in-toto+json")
}

func TestImagesThatContainerdTakes(t *testing.T) {
	r, d := newRegistry(t), imageOf(tarOf(file("a", "1")))
	cosign, notation, attestation := attachments()
	bare := d
	bare.blobs = nil
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("a foreign layer's server got credentials")
		}
		_, _ = w.Write(d.blobs[1])
	}))
	defer elsewhere.Close()
	absent := func(m *v1.Manifest) {
		m.Config.Data = d.blobs[0]
		m.Layers[0].MediaType, m.Layers[0].URLs = types.DockerForeignLayer, []string{"ftp://none", elsewhere.URL}
	}
	t.Run("inline config and foreign layer", func(t *testing.T) {
		r := newRegistry(t)
		ref := r.push("app:1", bare.edit(absent))
		r.requireLogin()
		wantList(t, []string{must(newStore(t).Pull(t.Context(), ref, Credentials{Auth: userAndPassword}, nil)).ID}, d.id())
	})
	alias := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	narrow := map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]
	mips, windows := manifestOf([]byte(`{"os":"linux","architecture":"mips"}`)), manifestOf([]byte(`{"os":"windows"}`))
	for name, pushed := range map[string]document{
		"old config type": d.edit(func(m *v1.Manifest) { m.Config.MediaType = untyped }),
		"old layer type":  d.edit(func(m *v1.Manifest) { m.Layers[0].MediaType = types.DockerUncompressedLayer }),
		"no version":      d.edit(func(m *v1.Manifest) { m.SchemaVersion = 0 }),
		"blob that is no layer": d.edit(func(m *v1.Manifest) {
			m.Layers = append(m.Layers, describe("application/vnd.in-toto+json", []byte("{}")))
		}),
		"attachments first":   plainIndexOf(cosign, notation, attestation, d),
		"platforms unnamed":   plainIndexOf(windows, mips, d),
		"architecture's name": indexOf([]string{"linux/" + narrow, "linux/" + alias}, mips, d),
		"only 32 bits":        indexOf([]string{"unknown/unknown", "linux/" + narrow}, attestation, d),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			wantList(t, listing(t, mount(t, s, pull(t, s, r.push("app:1", pushed)))), "a=1")
		})
	}
	r.onBlob(mips.data, func(w http.ResponseWriter, request *http.Request) bool { http.NotFound(w, request); return true })
	lost := indexOf([]string{"linux/" + narrow, "linux/" + runtime.GOARCH}, d, mips)
	wantError(t, pullError(t, newStore(t), r.push("app:lost", lost)), cause.NotFound, "manifest for linux/")
	wantError(t, pullError(t, newStore(t), r.push("app:sig", cosign)), cause.Corrupt, "not a container image")
	wantError(t, pullError(t, newStore(t), r.push("app:sig", plainIndexOf(notation))), cause.Invalid, "not a container image")
	wantError(t, pullError(t, newStore(t), r.push("app:old", d.edit(func(m *v1.Manifest) { m.SchemaVersion = 1 }))), cause.Invalid, "schema version 1")
}

func TestSHA512(t *testing.T) {
	r, layer, blobs := newRegistry(t), tarOf(file("a", "1")), map[string][]byte{}
	add := func(data []byte) v1.Hash {
		digest := fmt.Sprintf("sha512:%x", sha512.Sum512(data))
		blobs[digest] = data
		return must(v1.NewHash(digest))
	}
	d := imageOf(layer)
	d = d.edit(func(m *v1.Manifest) { m.Config.Digest, m.Layers[0].Digest = add(d.blobs[0]), add(d.blobs[1]) })
	ref := r.host + "/app@" + add(d.data).String()
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		_, _ = w.Write(blobs[path.Base(request.URL.Path)])
		return true
	})
	s := newStore(t)
	pull(t, s, ref)
	wantList(t, listing(t, mount(t, s, must(s.Find(ref)))), "a=1")
}

func TestLayoutWithAttachments(t *testing.T) {
	d := imageOf(tarOf(file("a", "1")))
	cosign, notation, attestation := attachments()
	referrers, unknown := plainIndexOf(cosign, notation), indexOf([]string{"unknown/unknown"}, attestation)
	load := func(documents ...document) ([]Image, error) {
		entries := layoutOf(d, nil, d, cosign, notation, attestation, referrers, unknown)
		entries = append(entries, file("index.json", string(plainIndexOf(documents...).data)))
		return newStore(t).LoadArchive(t.Context(), bytes.NewReader(tarOf(entries...)))
	}
	if images := must(load(cosign, d, notation, attestation, referrers, unknown)); len(images) != 1 || images[0].ID != d.id() {
		t.Errorf("loaded %v", images)
	}
	_, err := load(notation)
	wantError(t, err, cause.Invalid, "not a container image")
}
