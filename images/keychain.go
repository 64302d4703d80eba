package images

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker-credential-helpers/client"
	"github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"

	"crib/internal/usertext"
)

// storedCredentials returns what `docker login` or `podman login` saved for an endpoint, if anything.
// authn.DefaultKeychain does the same, but holds one lock for all callers while a helper runs, and never ends it.
func storedCredentials(ctx context.Context, e endpoint) (authn.AuthConfig, error) {
	file, err := readDockerConfig()
	if err != nil {
		return authn.AuthConfig{}, err
	}
	keys := []string{e.host + "/" + e.repository, e.host}
	if canonicalHost(e.host) == "docker.io" {
		keys[1] = authn.DefaultAuthKey
	}
	for _, key := range keys {
		found, err := lookUpCredentials(ctx, file, key)
		if err != nil || found != (authn.AuthConfig{}) {
			return found, err
		}
	}
	return authn.AuthConfig{}, nil
}

// readDockerConfig reads the first file of logins that exists. Podman's has Docker's format.
func readDockerConfig() (*configfile.ConfigFile, error) {
	home, _ := os.UserHomeDir()
	configDir, _ := os.UserConfigDir()
	file := configfile.New("")
	for _, place := range []struct{ base, name string }{
		{cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"},
		{os.Getenv("REGISTRY_AUTH_FILE"), ""},
		{os.Getenv("XDG_RUNTIME_DIR"), "containers/auth.json"},
		{configDir, "containers/auth.json"},
	} {
		if place.base == "" {
			continue
		}
		path := filepath.Join(place.base, place.name)
		text, err := usertext.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := file.LoadFromReader(bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		break
	}
	return file, nil
}

func lookUpCredentials(ctx context.Context, file *configfile.ConfigFile, key string) (authn.AuthConfig, error) {
	helper, ok := file.CredentialHelpers[key]
	if !ok {
		helper = file.CredentialsStore
	}
	// The library gets a file without helpers, so that it runs none. It also reads $DOCKER_AUTH_CONFIG, which wins.
	plain := configfile.New("")
	if helper == "" {
		plain.AuthConfigs = file.AuthConfigs
	}
	entry, err := plain.GetAuthConfig(key)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	found := authn.AuthConfig{
		Username: entry.Username, Password: entry.Password,
		IdentityToken: entry.IdentityToken, RegistryToken: entry.RegistryToken,
	}
	if helper == "" || found != (authn.AuthConfig{}) {
		return found, nil
	}
	return askHelper(ctx, "docker-credential-"+helper, key)
}

func askHelper(ctx context.Context, program, key string) (authn.AuthConfig, error) {
	answer, err := client.Get(func(args ...string) client.Program { return newHelperCommand(ctx, program, args) }, key)
	switch {
	case ctx.Err() != nil:
		return authn.AuthConfig{}, fmt.Errorf("%s: %w", program, context.Cause(ctx))
	case credentials.IsErrCredentialsNotFound(err):
		return authn.AuthConfig{}, nil
	case err != nil:
		return authn.AuthConfig{}, fmt.Errorf("%s: %w", program, err)
	case answer.Username == "<token>": // the protocol's mark for a secret that is no password
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}

// A helperCommand is a client.Program that ends with its context.
type helperCommand struct{ *exec.Cmd }

func newHelperCommand(ctx context.Context, program string, args []string) helperCommand {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	// A helper is often a script, and what blocks is its child, so kill the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return helperCommand{cmd}
}

func (c helperCommand) Input(r io.Reader) { c.Stdin = r }

func (c helperCommand) Output() ([]byte, error) {
	out, err := c.Cmd.Output()
	if errors.Is(err, exec.ErrWaitDelay) { // it has answered, and left an agent running that holds the pipe
		return out, nil
	}
	return out, err
}
