package runtimes

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"crib/images"
	"crib/internal/guard"
)

// registry is the runtime's first mirror of every host. It has only the images that are offered, and stores nothing.
type registry struct {
	address netip.AddrPort // in the node network

	mu        sync.Mutex
	manifests map[string]v1.Hash // by tag
	contents  map[v1.Hash]content
}

// blob writes the same bytes each time.
type blob func(io.Writer) error

func bytesBlob(data []byte) blob {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

type content struct {
	v1.Descriptor
	write blob
}

func startRegistry() (*registry, error) {
	var listener net.Listener
	err := inNodeNetwork(func() (err error) {
		listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
		return err
	})
	if err != nil {
		return nil, err
	}
	r := &registry{
		address:   netip.MustParseAddrPort(listener.Addr().String()),
		manifests: map[string]v1.Hash{}, contents: map[v1.Hash]content{},
	}
	guard.Go(func() { slog.Error("cannot offer images", "error", http.Serve(listener, r)) })
	return r, nil
}

// offer takes the layers from the lowest. It reads each once, for its digest.
func (r *registry) offer(tag string, config v1.Config, layers []blob) (err error) {
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	var diffIDs []v1.Hash
	for _, layer := range layers {
		added, err := r.add(types.OCIUncompressedLayer, layer)
		if err != nil {
			return err
		}
		manifest.Layers, diffIDs = append(manifest.Layers, added), append(diffIDs, added.Digest)
	}
	text, err := images.ConfigFile(config, diffIDs)
	if err != nil {
		return err
	}
	manifest.Config, _ = r.add(types.OCIConfigJSON, bytesBlob(text)) // bytes cannot fail
	text, err = json.Marshal(manifest)
	added, _ := r.add(manifest.MediaType, bytesBlob(text))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifests[tag] = added.Digest
	return err
}

func (r *registry) add(kind types.MediaType, write blob) (v1.Descriptor, error) {
	reader, writer := io.Pipe()
	guard.Go(func() { writer.CloseWithError(write(writer)) })
	digest, size, err := v1.SHA256(reader)
	added := v1.Descriptor{MediaType: kind, Digest: digest, Size: size}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.contents[digest] = content{added, write}
	return added, err
}

func (r *registry) has(tag string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.manifests[tag] != v1.Hash{}
}

func (r *registry) withdraw(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.manifests, tag)
}

// ServeHTTP answers /v2/NAME/manifests/TAG, and the same for a digest or a blob. A mirror gets the host in "ns".
func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	dir, ref := path.Split(strings.TrimPrefix(request.URL.Path, "/v2"))
	r.mu.Lock()
	digest, err := v1.NewHash(ref)
	if err != nil {
		digest = r.manifests[request.URL.Query().Get("ns")+strings.TrimSuffix(dir, "/manifests/")+":"+ref]
	}
	found, ok := r.contents[digest]
	r.mu.Unlock()
	if !ok {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", string(found.MediaType))
	w.Header().Set("Content-Length", fmt.Sprint(found.Size))
	w.Header().Set("Docker-Content-Digest", digest.String())
	if request.Method == http.MethodHead {
		return
	}
	if err := found.write(w); err != nil { // the runtime finds the blob cut short
		slog.Warn("cannot give the runtime a part of an image", "error", err)
	}
}
