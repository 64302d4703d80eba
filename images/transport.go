package images

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const connectTimeout = 10 * time.Second

// Dial makes a TCP connection from another network than this process's.
type Dial func(ctx context.Context, to netip.AddrPort) (net.Conn, error)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// ifRefused falls back to d for a loopback port on which nothing of the user's listens.
// To a cluster, "localhost" is the node, where a hostNetwork pod may serve a registry.
func (d Dial) ifRefused(first dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := first(ctx, network, address)
		if err == nil || ctx.Err() != nil || !isLoopback(address) {
			return conn, err
		}
		host, port, _ := net.SplitHostPort(address)
		if net.ParseIP(host) == nil {
			host = "127.0.0.1"
		}
		to, parseErr := netip.ParseAddrPort(net.JoinHostPort(host, port))
		if parseErr != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		conn, nodeErr := d(ctx, to)
		if nodeErr != nil {
			return nil, fmt.Errorf("%w; on the node: %w", err, nodeErr)
		}
		return conn, nil
	}
}

func newTransport(host string, idleTimeout time.Duration, node Dial) (*http.Transport, error) {
	config, err := tlsConfig(host)
	if err != nil {
		return nil, err
	}
	dial := (&net.Dialer{Timeout: connectTimeout}).DialContext
	if node != nil && isLoopback(host) {
		dial = node.ifRefused(dial)
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         dial,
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
