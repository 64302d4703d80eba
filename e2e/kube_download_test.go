//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestKubeDownloadGetsTheClients(t *testing.T) {
	s := newSandbox(t)
	servers := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"}
	for _, name := range servers {
		check(t, os.Chmod(s.write("own/"+name, "#!/bin/sh\necho Kubernetes v1.35.2\n"), 0o755))
	}
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	must(zipper.Write(layerTar(t, layerFile{tar.Header{Name: "crictl"}, []byte("#!/bin/sh\necho new crictl\n")})))(t)
	check(t, zipper.Close())
	var hasCrictl atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := []byte("#!/bin/sh\necho new kubectl\n")
		if strings.HasPrefix(r.URL.Path, "/v1.35.0/crictl-v1.35.0-linux-") && hasCrictl.Load() {
			body = archive.Bytes()
		} else if !strings.Contains(r.URL.Path, "/kubectl") {
			w.WriteHeader(http.StatusNotFound)
		}
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			body = fmt.Appendf(nil, "%x\n", sha256.Sum256(body))
		}
		_, _ = w.Write(body)
	}))
	defer site.Close()
	own := filepath.Join(s.dir, "own")
	check(t, os.Symlink(must(exec.LookPath("crib"))(t), own+"/crib"))
	s.env = append(s.env, "PATH="+own,
		"CRIB_KUBERNETES_MIRROR="+site.URL, "CRIB_ETCD_MIRROR="+site.URL, "CRIB_CRI_TOOLS_MIRROR="+site.URL)

	without := s.crib("kube", "download")
	equal(t, "paths without crictl", len(strings.Fields(without.ok())), len(servers)+1)
	contains(t, without.stderr.String(), "crictl", "404")

	hasCrictl.Store(true)
	contains(t, s.crib("kube", "download").ok(), "/v1.35.2/kubectl", "/v1.35.0/crictl")
	for shell, use := range map[string]string{"sh": `eval "$(crib env)"; `, "fish": "crib env | source; "} {
		cmd := s.command(shell, "-c", use+use+"crictl; kubectl")
		equal(t, shell, start(t, cmd).ok(), "new crictl\nnew kubectl")
	}
}
