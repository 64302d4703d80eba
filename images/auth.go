package images

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Credentials log in to the registry in an image's name. They are never sent to a mirror.
type Credentials struct {
	Username, Password string
	Auth               string // base64 of USERNAME:PASSWORD
	ServerAddress      string // if set, the only registry that they are for
	IdentityToken      string
	RegistryToken      string
}

// choose picks the caller's credentials, or else those that the user's Docker config has for the endpoint.
func (c Credentials) choose(ctx context.Context, e endpoint, helperTimeout time.Duration) authn.AuthConfig {
	given := authn.AuthConfig{
		Username: c.Username, Password: c.Password, Auth: c.Auth,
		IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken,
	}
	if e.mirrorOf == "" && given != (authn.AuthConfig{}) {
		if c.ServerAddress == "" || canonicalHost(hostOf(c.ServerAddress)) == canonicalHost(e.host) {
			return given
		}
		slog.Warn("not sending credentials meant for another registry",
			"registry", e.host, "meantFor", hostOf(c.ServerAddress))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, helperTimeout, fmt.Errorf("no answer in %s", helperTimeout))
	defer cancel()
	stored, err := storedCredentials(ctx, e)
	if err != nil {
		// A broken credential helper, as an uninstalled Docker Desktop leaves behind, must not block public images.
		slog.Warn("cannot read credentials from the Docker config; pulling without", "registry", e.host, "error", err)
	}
	return stored
}

// hostOf returns the host of an address that is either a bare host or a URL.
func hostOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, _, _ := strings.Cut(address, "/")
	return host
}
