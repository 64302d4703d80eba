//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"
)

// The kubelet exits unless its credential plugin is there, and can be run.
const withCredentialPlugin = `flags:
  kubelet: [--image-credential-provider-config=/etc/crib-test/plugins.yaml, --image-credential-provider-bin-dir=/etc/crib-test/bin]
files:
  /var/lib/kubelet/deep/bytes: !!binary AP8=
  /var/lib/kubelet/mine_state: garbled
  /etc/crib-test/plugins.yaml: |
    apiVersion: kubelet.config.k8s.io/v1
    kind: CredentialProviderConfig
    providers: [{name: ask, apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: [crib.internal], defaultCacheDuration: 1m}]
  /etc/crib-test/bin/ask: |
    #!/bin/sh
    cat >/var/lib/kubelet/asked
steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: crib.internal/host, imagePullPolicy: Always}]}}
  - expect: {run: 'grep crib.internal/host $KUBELET_DIR/asked', within: 20s}
  - expect: {run: 'cd $KUBELET_DIR && printf "\0\377" | cmp - deep/bytes && grep garbled mine_state', within: 1s}
  - run: echo changed >$KUBELET_DIR/mine_state && crib kube restart kubelet
  - expect: {run: 'grep changed $KUBELET_DIR/mine_state', within: 1s}
`

func TestScenarioFiles(t *testing.T) {
	s := newSandbox(t)
	mine := s.write("mine", "the user's")
	const refused = "files: {%s: new}\nsteps:\n" + expectTrue
	s.checkEndings(125, "version: 1\ncluster: false\n", []ending{
		{withCredentialPlugin, "pass", 0, ""},
		{fmt.Sprintf(refused, mine), "none", 0, "not on the node's own disk"},
		{fmt.Sprintf(refused, s.dir+"/new/file"), "none", 0, "not on the node's own disk"},
	}, "--parallel", "3")
	equal(t, "the user's file", string(must(os.ReadFile(mine))(t)), "the user's")
	for _, path := range []string{s.dir + "/new", "/etc/crib-test"} {
		equal(t, path+" is missing", os.IsNotExist(errorOf(os.Stat(path))), true)
	}
}
