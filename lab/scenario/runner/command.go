package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"crib/lab/clock"
	"crib/lab/folder"
	"crib/lab/programs"
)

const (
	// maxOutput is how much of the end of a command's output is kept.
	maxOutput = 4 << 10
	// outputLag is how long to wait for the end of a command's output, which a background process may hold open.
	outputLag = 50 * time.Millisecond
	// heldFD is where a command has its hold on the clock. sh lets a script use the descriptors up to 9 for itself.
	heldFD = 19
)

// scratch returns a path in the run's own folder, which is deleted with its sandbox.
func (r *run) scratch(name string) string { return filepath.Join(r.layout.Data, "scenario", name) }

// prepareCommands makes the folders and the environment that point every command at the sandbox.
func (r *run) prepareCommands() error {
	for _, dir := range []string{"bin", "work", "tmp"} {
		if err := os.MkdirAll(r.scratch(dir), 0o700); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for name, path := range map[string]string{
		"crib": self, programs.Kubectl: r.Programs[programs.Kubectl].Path, programs.Crictl: r.Programs[programs.Crictl].Path,
	} {
		if path == "" {
			continue
		}
		if err := os.Symlink(path, filepath.Join(r.scratch("bin"), name)); err != nil {
			return err
		}
	}
	dir, err := filepath.Abs(filepath.Dir(r.Path))
	if err != nil {
		return err
	}
	// Without a cluster, kubectl must not fall back on the user's own.
	files, kubeconfig := folder.Of(r.layout), os.DevNull
	if r.scenario.Cluster {
		kubeconfig = folder.KubeconfigVariable(r.layout)
	}
	r.variables = []string{
		"CRIB_NAME=" + r.layout.Name,
		"CONTAINER_RUNTIME_ENDPOINT=" + r.layout.Endpoint(), "IMAGE_SERVICE_ENDPOINT=" + r.layout.Endpoint(),
		"CRI_CONFIG_FILE=" + r.scratch("crictl.yaml"), "KUBECONFIG=" + kubeconfig, "KUBECACHEDIR=" + r.scratch("kubectl"),
		"SCENARIO_DIR=" + dir, "MANIFESTS=" + files.Manifests(), "KUBELET_DIR=" + files.KubeletRoot(),
		"KUBELET_LOG=" + files.Log(programs.Kubelet), "KUBELET_PATCH=" + r.patchFile(),
	}
	r.env = slices.Concat(r.userEnv(), r.variables, // the last value of a variable counts
		[]string{"PATH=" + r.scratch("bin") + ":" + os.Getenv("PATH"), "TMPDIR=" + r.scratch("tmp")})
	// By default crictl gives a call 2 seconds, which a busy computer can exceed.
	return os.WriteFile(r.scratch("crictl.yaml"), []byte("timeout: 60\n"), 0o600)
}

// commandError is the failure of a command.
type commandError struct {
	reason string
	code   int // -1 if it did not exit by itself
	output string
}

func (e *commandError) Error() string { return e.reason }

// runCommand runs a script with sh. What that starts in the background goes on until the run ends, and
// holds the clock as long as it does.
func (r *run) runCommand(ctx context.Context, script string, timeout time.Duration, why clock.Reason) error {
	r.hasCommands.Store(true)
	held := clock.Of(r.layout).Hold(why)
	defer held.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Make the pipe here. exec.Cmd would close its own when sh exits, and a background process would then die of
	// SIGPIPE.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	output, drained := new(tail), make(chan struct{})
	go func() {
		defer close(drained)
		defer reader.Close()
		_, _ = io.Copy(output, reader) // neither side can fail
	}()

	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.scratch("work"), r.env, writer, writer
	cmd.ExtraFiles = []*os.File{heldFD - 3: held.File}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	writer.Close()
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed {
		return err
	}
	select {
	case <-drained:
	case <-time.After(outputLag):
	}
	reason := "the command ended with " + exit.String()
	if ctx.Err() != nil {
		reason = fmt.Sprint("the command has not ended in ", timeout)
	}
	return &commandError{reason, exit.ExitCode(), output.String()}
}

// tail is a writer that keeps the last maxOutput bytes.
type tail struct {
	mu    sync.Mutex
	bytes []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = append(t.bytes, data...)
	t.bytes = t.bytes[max(0, len(t.bytes)-maxOutput):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimRight(strings.ToValidUTF8(string(t.bytes), "\uFFFD"), "\n")
}
