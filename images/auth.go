package images

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/net/http/httpproxy"
)

const connectTimeout = 10 * time.Second

// Credentials log in to the registry in an image's name. They are never sent to a mirror.
type Credentials struct {
	Username, Password string
	Auth               string // base64 of USERNAME:PASSWORD
	ServerAddress      string // if set, the only registry that they are for
	IdentityToken      string
	RegistryToken      string
}

// authenticator picks the caller's credentials, or else those that the user's Docker config has for the endpoint.
func (c Credentials) authenticator(ctx context.Context, e endpoint, repository name.Repository) authn.Authenticator {
	given := authn.AuthConfig{
		Username: c.Username, Password: c.Password, Auth: c.Auth,
		IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken,
	}
	if e.mirrorOf == "" && given != (authn.AuthConfig{}) {
		if c.ServerAddress == "" || canonicalHost(hostOf(c.ServerAddress)) == canonicalHost(e.host) {
			return authn.FromConfig(given)
		}
		slog.Warn("not sending credentials meant for another registry",
			"registry", e.host, "meantFor", hostOf(c.ServerAddress))
	}
	stored, err := authn.Resolve(ctx, authn.DefaultKeychain, repository)
	if err != nil {
		// A broken credential helper, as an uninstalled Docker Desktop leaves behind, must not block public images.
		slog.Warn("cannot read credentials from the Docker config; pulling without", "registry", e.host, "error", err)
		return authn.Anonymous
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

func newTransport(host string, idleTimeout time.Duration) (*http.Transport, error) {
	roots, err := trustedRoots(host)
	if err != nil {
		return nil, err
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		Proxy:                 func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: idleTimeout,
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   parallelLayers,
		DisableCompression:    true, // a digest covers the bytes as stored, so net/http must not gunzip them
	}, nil
}

// trustedRoots returns the system's CAs plus those that Docker or Podman would trust for host.
// If there are no extra ones it returns nil, which crypto/tls takes for the system's.
func trustedRoots(host string) (*x509.CertPool, error) {
	dirs := []string{"/etc/docker", "/etc/containers"}
	if config, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(config, "docker"), filepath.Join(config, "containers"))
	}
	var roots *x509.CertPool
	for _, dir := range dirs {
		dir = filepath.Join(dir, "certs.d", host)
		names, _ := readDirNames(dir) // most of these directories are absent, or readable only by root
		for _, name := range names {
			if filepath.Ext(name) != ".crt" {
				continue
			}
			pem, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			if roots == nil {
				roots, err = x509.SystemCertPool()
				if err != nil {
					return nil, err
				}
			}
			if !roots.AppendCertsFromPEM(pem) {
				return nil, fmt.Errorf("%s holds no PEM certificate", filepath.Join(dir, name))
			}
		}
	}
	return roots, nil
}

// fixedScheme forces requests to use the endpoint's scheme. Otherwise go-containerregistry
// falls back to plain HTTP for any private address, and sends the credentials in the clear.
type fixedScheme struct {
	endpoint endpoint
	next     http.RoundTripper
}

func (f fixedScheme) RoundTrip(r *http.Request) (*http.Response, error) {
	redirectedToTLS := r.Response != nil && r.URL.Scheme == "https"
	if f.endpoint.scheme != "" && r.URL.Host == f.endpoint.host && !redirectedToTLS {
		r = r.Clone(r.Context())
		r.URL.Scheme = f.endpoint.scheme
	}
	return f.next.RoundTrip(r)
}
