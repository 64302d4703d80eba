//go:build e2e

package e2e

import (
	"archive/tar"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// containerd returns the path of one that has runc or crun beside it.
func containerd(oci string) string { return binDir + "/" + oci + "/bin/containerd" }

func TestContainerd(t *testing.T) {
	for _, oci := range []string{"runc", "crun"} {
		t.Run(oci, func(t *testing.T) {
			s := newSandbox(t)
			contains(t, s.up("--runtime", containerd(oci)), "containerd 2.", " with "+oci)
			equal(t, "the runtime", must(s.Version(s.ctx, &cri.VersionRequest{}))(t).GetRuntimeName(), "containerd")
			s.checkImagesReachContainerd()
			s.checkContainerdsPods()
			s.checkPodsSeeTheirNode("--runtime", containerd(oci))
		})
	}
}

// startOnContainerd repeats the pod's config in CreateContainer, which crib's own runtime does not need.
func (s *sandbox) startOnContainerd(podConfig *cri.PodSandboxConfig, config *cri.ContainerConfig) (pod, id string) {
	request := &cri.CreateContainerRequest{PodSandboxId: s.runPod(podConfig), Config: config, SandboxConfig: podConfig}
	id = must(s.CreateContainer(s.ctx, request))(s.t).GetContainerId()
	check(s.t, s.tryStart(id))
	return request.GetPodSandboxId(), id
}

func (s *sandbox) checkImagesReachContainerd() {
	t := s.t
	image := derive(t, []tar.Header{
		{Name: "owned", Uid: 33, Gid: 34, Mode: 0o4750},
		{Name: "same", Typeflag: tar.TypeLink, Linkname: "owned", Uid: 33, Gid: 34, Mode: 0o4750},
		{Name: "gone"},
		{Name: "dir/old"},
	}, []tar.Header{{Name: ".wh.gone"}, {Name: "dir/.wh..wh..opq"}, {Name: "dir/new"}})
	check(t, tarball.WriteToFile(s.dir+"/app.tar", must(name.NewTag("app:dev"))(t), image))
	s.crib("image", "load", "app.tar").ok()
	config := containerConfig(idle)
	config.Image.Image = "app:dev"
	pod, id := s.startOnContainerd(podConfig(), config)
	equal(t, "the files", s.sh(id, "stat -c '%u:%g %a %h' /same; ls /dir; test ! -e /gone"), "33:34 4750 2\nnew")
	s.removePod(pod)
	s.crictl("rmi", "app:dev").ok()
	equal(t, "a removed image is listed", strings.Contains(s.crictl("images").ok(), "app"), false)
}

func (s *sandbox) checkContainerdsPods() {
	t, port := s.t, freePort()
	s.pull(busybox) // through the mirror on loopback
	podConfig := withHostPort(port)
	podConfig.LogDirectory = scratchDir(t)
	config := containerConfig("trap 'echo bye; exit 7' TERM; workload serve :80 & wait")
	config.LogPath = "log"
	pod, id := s.startOnContainerd(podConfig, config)
	s.awaitLog(id, "listening")
	equal(t, "a host port", ask(t, "tcp", fmt.Sprint("127.0.0.1:", port)), "hi from "+podConfig.GetHostname())
	equal(t, "a stream", s.crictl("exec", id, "hostname").ok(), podConfig.GetHostname())
	used := must(s.ContainerStats(s.ctx, &cri.ContainerStatsRequest{ContainerId: id}))(t).GetStats().GetMemory().GetWorkingSetBytes().GetValue()
	equal(t, fmt.Sprint("a working set of ", used, " is the container's"), 0 < used && used < 50<<20, true)

	s.crib("run", busybox, "true").fails(1, `"crib run" works only on crib's own runtime`)
	s.crib("fault", "add", "Exec", "--cut-after", "1").fails(1, "cut-after works only on crib's own runtime")
	s.crib("up", "--runtime", "crib").fails(1, "to change its runtime")

	s.crib("restart").ok()
	equal(t, "after a restart", s.sh(id, "echo on"), "on")
	s.crib("node", "reboot").ok()
	equal(t, "the exit code after a reboot", s.containerStatus(id).GetExitCode(), 7)
	equal(t, "the pod after a reboot", s.podStatus(pod).GetState(), cri.PodSandboxState_SANDBOX_NOTREADY)
	inOrder(t, s.crib("trace", "--no-follow", "--container", id).ok(), "the container is created", "process started", "exit seen: code 7", "the node boots")
	s.removePod(pod)
}

func TestContainerdsRefusals(t *testing.T) {
	s := newSandbox(t)
	s.crib("up", "--runtime", "contianerd").fails(2, "did you mean containerd?")
	fake := func(name, version string) {
		check(t, os.Chmod(s.write("bin/"+name, "#!/bin/sh\necho "+name+" version "+version+"\n"), 0o755))
	}
	s.env = append(s.env, "PATH="+s.dir+"/bin:"+os.Getenv("PATH"))
	fake("containerd", "v1.7.24")
	s.crib("up", "--runtime", "containerd").fails(1, "is 1.7.24, which is too old", "install containerd 2.1 or later")
	fake("containerd", "2.1.0")
	fake("containerd-shim-runc-v2", "2.1.0")
	fake("runc", "1.1.15+ds1")
	fake("crun", "1.8.1")
	s.crib("up", "--runtime", "containerd").fails(1, "is 1.1.15, which is too old", "install runc 1.2 or later, or crun")
	fake("crun", "1.21")
	s.crib("up", "--runtime", "containerd").fails(1, "it has ended", "containerd.log")

	s.env = s.env[:len(s.env)-1]
	s.crib("up", "--single-id", "--runtime", containerd("runc")).fails(1, "it needs subordinate ids")
	s.write("frames.yaml", loneKubelet+`  - expect: {trace: 'all(.kind != "frame")'}`)
	contains(t, s.cribTest(125, "--runtime", containerd("runc"), "frames.yaml").stdout.String(), "streaming session, at line 4, works only on")
}

// These need a power cut, fast time, and a device.
func TestGalleryOnContainerd(t *testing.T) {
	s := newSandbox(t)
	var files []string
	for _, report := range []string{"140309", "94829", "138446"} {
		files = append(files, must(filepath.Glob(binDir+"/examples/bugs/"+report+"-*"))(t)...)
	}
	verdicts := galleryVerdicts(t, binDir+"/examples/bugs", s.kubeletRelease())
	for _, run := range s.checkVerdicts(files, 1, func(file string) string { return verdicts[file] }, "--runtime", containerd("runc")) {
		t.Error("no verdict:", run)
	}
	s.cribTest(0, "--runtime", containerd("crun"), binDir+initWorkload)
}
