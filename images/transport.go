package images

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const connectTimeout = 10 * time.Second

func newTransport(host string, idleTimeout time.Duration) (*http.Transport, error) {
	config, err := tlsConfig(host)
	if err != nil {
		return nil, err
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: parallelLayers,
	}, nil
}

// tlsConfig has the CAs and the client certificates that Docker or Podman would use for host.
func tlsConfig(host string) (*tls.Config, error) {
	dirs := []string{"/etc/docker", "/etc/containers"}
	if home, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, "docker"), filepath.Join(home, "containers"))
	}
	config := &tls.Config{}
	for _, dir := range dirs {
		dir = filepath.Join(dir, "certs.d", host)
		names, _ := readDirNames(dir) // most of these directories are absent, or readable only by root
		for _, name := range names {
			var err error
			switch filepath.Ext(name) {
			case ".crt":
				err = addCA(config, filepath.Join(dir, name))
			case ".cert":
				err = addClientCertificate(config, filepath.Join(dir, name))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return config, nil
}

func addCA(config *tls.Config, path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if config.RootCAs == nil { // which crypto/tls takes for the system's
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			return err
		}
	}
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

// addClientCertificate reads NAME.cert, whose key is in NAME.key or else in the same file.
func addClientCertificate(config *tls.Config, path string) error {
	key := strings.TrimSuffix(path, ".cert") + ".key"
	if _, err := os.Stat(key); err != nil {
		key = path
	}
	pair, err := tls.LoadX509KeyPair(path, key)
	if errors.Is(err, fs.ErrPermission) {
		// Root's key in /etc is for root's Docker, and the registry may not insist on one.
		slog.Warn("cannot read a client certificate; pulling without", "error", err)
		return nil
	} else if err != nil {
		return fmt.Errorf("client certificate %s: %w", path, err)
	}
	config.Certificates = append(config.Certificates, pair)
	return nil
}

// fixedScheme forces requests to use the endpoint's scheme. Otherwise go-containerregistry falls back to
// plain HTTP for any private address, and a redirect to http:// would send the credentials in the clear.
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
