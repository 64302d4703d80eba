package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

// answerLimit leaves time to read a large program from a slow disk.
const answerLimit = 30 * time.Second

// How the servers, kubectl and etcd print their versions.
var answerPattern = regexp.MustCompile(`(?m)^(?:Kubernetes|Client Version:|etcd Version:) v?(\d+)\.(\d+)\.(\d+)`)

// Inspect returns the program at path, with the version that it reports.
func Inspect(ctx context.Context, path string) (Program, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Program{}, err
	}
	if _, err := exec.LookPath(path); err != nil {
		return Program{}, fmt.Errorf("cannot run %s: %w", path, errors.Unwrap(err))
	}
	memo := memoOf(path)
	version, ok := memo.recall()
	if !ok {
		if version, err = ask(ctx, path); err != nil {
			return Program{}, err
		}
		memo.keep(version)
	}
	return Program{path, version}, nil
}

// ask runs the program. Its build information would be quicker to read, but
// Kubernetes sets its version with linker flags, which -trimpath leaves out.
func ask(ctx context.Context, path string) (Version, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerLimit, fmt.Errorf("no answer in %s", answerLimit))
	defer cancel()
	args := []string{"--version"}
	if filepath.Base(path) == Kubectl {
		args = []string{"version", "--client"}
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if out = bytes.TrimSpace(out); len(out) > 0 {
			err = fmt.Errorf("%w: %.300q", err, out)
		}
		return Version{}, fmt.Errorf("ask %s for its version: %w", path, err)
	}
	match := answerPattern.FindStringSubmatch(string(out))
	if match == nil {
		return Version{}, nil
	}
	return versionOf(match), nil
}
