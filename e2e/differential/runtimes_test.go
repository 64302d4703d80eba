//go:build e2e

package differential

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// A side is one of the two runtimes, with folders of its own.
type side struct {
	cri.RuntimeServiceClient
	cri.ImageServiceClient
	ctx    context.Context
	name   string
	dir    string // its home, which also holds the logs and the volumes
	socket string
	env    []string
	names  map[string]string // the test's name for each id of a pod, container or image
	ids    map[string]string // the reverse
	times  map[string]int64  // each timestamp as it was first reported

	namespaces map[string]string // the node's links in /proc/PID/ns
	hosts      string            // the node's /etc/hosts, to which rootlesskit adds lines

	boot    func() error        // starts it, as after a power cut
	init    func() (int, error) // the process whose death is a power cut
	awaited func()              // waits for what boot left running, once init is dead
}

//go:embed probe.sh
var probeScript []byte

func startRuntimes(t *testing.T) (crib, peer *side) {
	crib = newSide(t, "crib", "crib/default/cri.sock")
	crib.boot = func() error { return errorOf(crib.output("crib", "up", "--registry-mirror", "*=http://"+registry)) }
	crib.init = crib.nodePID
	crib.awaited = func() {}

	peer = newSide(t, "containerd", "peer/containerd.sock")
	peer.boot = peer.bootPeer
	peer.init = peer.rootlesskitChild
	for _, r := range []*side{crib, peer} {
		check(t, r.boot())
		t.Cleanup(func() { check(t, r.kill()) })
		check(t, r.awaitBoot())
		for _, image := range images {
			check(t, errorOf(r.pull(image)))
		}
	}
	return crib, peer
}

func (r *side) pull(image string) (facts, error) {
	reply, err := r.PullImage(r.ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: image}})
	r.remember(image, reply.GetImageRef())
	return facts{"pulled image": reply.GetImageRef()}, err
}

func newSide(t *testing.T, name, socket string) *side {
	dir, err := os.MkdirTemp("/var/tmp", "crib") //nolint:usetesting // a short path, on a file system for overlays
	check(t, err)
	_, port, _ := net.SplitHostPort(registry)
	r := &side{
		ctx: context.WithoutCancel(t.Context()), name: name, dir: dir, socket: filepath.Join(dir, "run", socket),
		names: map[string]string{}, ids: map[string]string{}, times: map[string]int64{},
		env: []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir + "/run",
			"REGISTRY_PORT=" + port, "RESPAWN=1", "NO_NAT=1",
		},
	}
	t.Cleanup(func() { r.command(t, "rootlesskit", "--state-dir", t.TempDir(), "rm", "-rf", dir) }) // for subordinate ids
	for _, folder := range []string{"run", "probe", "volume/inner"} {
		check(t, os.MkdirAll(filepath.Join(dir, folder), 0o755))
	}
	check(t, os.WriteFile(dir+"/probe/probe.sh", probeScript, 0o644))
	check(t, syscall.Mkfifo(dir+"/probe/never", 0))
	check(t, os.Chmod(dir+"/probe/never", 0o666))
	check(t, os.WriteFile(dir+"/file", []byte("text\n"), 0o644))
	check(t, os.WriteFile(dir+"/passwd", []byte("root:x:0:0::/admin:/bin/sh\napp:x:1000:2000::/app:/bin/sh\n"), 0o644))
	check(t, os.WriteFile(dir+"/seccomp.json", []byte(`{"defaultAction": "SCMP_ACT_ALLOW",
		"syscalls": [{"names": ["swapon"], "action": "SCMP_ACT_ERRNO"}]}`), 0o644))
	check(t, os.Symlink("volume", dir+"/link"))

	conn, err := grpc.NewClient("unix://"+r.socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(failHangs),
		grpc.WithConnectParams(grpc.ConnectParams{ // gRPC's own first retry comes after a second
			Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: timeout,
		}))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	r.RuntimeServiceClient, r.ImageServiceClient = cri.NewRuntimeServiceClient(conn), cri.NewImageServiceClient(conn)
	return r
}

var errHang = fmt.Errorf("gave up after %v", timeout)

func isHang(err error) bool { return errors.Is(err, errHang) }

func failHangs(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := invoke(ctx, method, request, reply, conn, options...)
	if ctx.Err() != nil {
		return errHang
	}
	return err
}

func await(what string, done func() bool) error {
	for deadline, pause := time.Now().Add(timeout), time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("wait for %s: %w", what, errHang)
		}
		time.Sleep(pause)
	}
	return nil
}

func (r *side) awaitReady() error {
	return await(r.name+" to answer", func() bool { return errorOf(r.Status(r.ctx, &cri.StatusRequest{})) == nil })
}

// awaitBoot waits for the runtime to answer, and notes what its new node has.
func (r *side) awaitBoot() error {
	if err := r.awaitReady(); err != nil {
		return err
	}
	pid, err := r.init()
	if err != nil {
		return err
	}
	r.namespaces = map[string]string{}
	for _, kind := range []string{"cgroup", "ipc", "net", "pid", "uts"} {
		r.namespaces[kind], err = os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
	}
	hosts, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/etc/hosts", pid))
	r.hosts = oneLine(string(hosts))
	return err
}

func (r *side) output(program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = r.env
	text, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, text)
	}
	return text, nil
}

func (r *side) command(t *testing.T, program string, args ...string) {
	t.Helper()
	check(t, errorOf(r.output(program, args...)))
}

func (r *side) bootPeer() error {
	log, err := os.Create(r.dir + "/peer.log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("peer")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, r.env, log, log
	r.awaited = func() { _ = cmd.Wait() } // it fails, having been killed
	return cmd.Start()
}

func (r *side) rootlesskitChild() (int, error) {
	text, err := os.ReadFile(r.dir + "/run/rootlesskit/child_pid")
	if err != nil {
		log, _ := os.ReadFile(r.dir + "/peer.log")
		return 0, fmt.Errorf("%w; the peer said: %s", err, log)
	}
	return strconv.Atoi(string(text))
}

func (r *side) nodePID() (int, error) {
	text, err := r.output("crib", "status", "-o", "json")
	if err != nil {
		return 0, err
	}
	var status struct{ PIDs struct{ Node int } }
	err = json.Unmarshal(text, &status)
	return status.PIDs.Node, err
}

// kill ends the runtime and all of its containers, by killing PID 1 of their namespace.
func (r *side) kill() error {
	pid, err := r.init()
	if err != nil {
		return err
	}
	if err := killAndWait(pid); err != nil {
		return err
	}
	r.awaited()
	return nil
}

func (r *side) cutPower() error {
	if err := r.kill(); err != nil {
		return err
	}
	if err := r.boot(); err != nil {
		return err
	}
	return r.awaitBoot()
}

// restart kills the process that serves the CRI, and waits for the next.
func (r *side) restart() error {
	pid, err := r.serverPID()
	if err != nil {
		return err
	}
	if err := killAndWait(pid); err != nil {
		return err
	}
	return r.awaitReady()
}

// serverPID asks the kernel who listens on the socket.
func (r *side) serverPID() (int, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(fd)
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: r.socket}); err != nil {
		return 0, err
	}
	listener, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(listener.Pid), nil
}

func killAndWait(pid int) error {
	if pid <= 1 { // kill(2) would take 0 for this test's whole process group
		return fmt.Errorf("%d is not the pid of a runtime", pid)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	return await("a killed process to go", func() bool { return syscall.Kill(pid, 0) != nil })
}

func errorOf[T any](_ T, err error) error { return err }

// withoutDir makes the text of one side comparable with the other's.
func (r *side) withoutDir(text string) string { return strings.ReplaceAll(text, r.dir, "~") }
