// Standins serves a registry of stand-ins for the images that critest pulls,
// so that the tests run without a network. They are built at start from a static
// busybox and this program. Repositories are found by path, whatever host an
// image names, so it serves as the mirror for every registry.
// Read images.go first: it lists the images. suite.go has those of Kubernetes' e2e suite.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	log.SetFlags(0)
	run, ok := programs[filepath.Base(os.Args[0])]
	if !ok {
		run = serve
	}
	if err := run(); err != nil {
		log.Fatalf("%s: %v", filepath.Base(os.Args[0]), err)
	}
}

func serve() error {
	listen := flag.String("listen", "127.0.0.1:5000", "loopback `address` to serve on")
	busybox := flag.String("busybox", "/bin/busybox", "`path` of a statically linked busybox")
	suite := flag.String("suite", "", "also serve the images of Kubernetes' e2e suite, made of what is in this `folder`")
	drivers := flag.String("drivers", "", "also serve the images of the drivers whose programs are in this `folder`")
	flag.Parse()

	// The registry accepts pushes from anyone, so it stays off the network.
	addr, err := net.ResolveTCPAddr("tcp", *listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return fmt.Errorf("-listen %s: not a loopback address", *listen)
	}
	images, err := buildImages(*busybox, *suite, *drivers)
	if err != nil {
		return err
	}
	handler, err := newRegistry(images)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Println("ready")
	return http.Serve(listener, handler)
}

// newRegistry returns an in-memory registry that holds images, keyed by
// "path:tag". It is filled through a private port, so that no client ever sees
// it half full.
func newRegistry(images map[string]v1.ImageIndex) (http.Handler, error) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	private := httptest.NewServer(handler)
	defer private.Close()
	for ref, index := range images {
		tag, err := name.NewTag(private.Listener.Addr().String()+"/"+ref, name.Insecure)
		if err != nil {
			return nil, err
		}
		if err := remote.WriteIndex(tag, index); err != nil {
			return nil, fmt.Errorf("store %s: %w", ref, err)
		}
	}
	return handler, nil
}
