package images

import (
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/distribution/reference"

	"crib/internal/cause"
	"crib/internal/lazy"
)

var hostPattern = lazy.Regexp(`^(?:` + reference.DomainRegexp.String() + `)$`)

// Mirror is a registry to try before Host. A Host of * stands for every host.
type Mirror struct{ Host, URL string }

// ParseMirror reads HOST=URL.
func ParseMirror(s string) (Mirror, error) {
	host, address, found := strings.Cut(s, "=")
	if !found {
		return Mirror{}, cause.Invalid.Errorf(
			"registry mirror %q: want HOST=URL, as in docker.io=https://mirror.example.com", s)
	}
	if host != "*" && !hostPattern().MatchString(host) {
		return Mirror{}, cause.Invalid.Errorf(
			"registry mirror: %q is neither * nor a host such as docker.io or example.com:5000", host)
	}
	if _, err := parseMirrorURL(address); err != nil {
		return Mirror{}, err
	}
	return Mirror{Host: canonicalHost(host), URL: address}, nil
}

func parseMirrorURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case strings.Contains(address, "@"):
		return nil, cause.Invalid.Errorf("registry mirror: the URL must hold no credentials; put them in your Docker config")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", u.RawQuery != "", u.Fragment != "":
		return nil, cause.Invalid.Errorf("registry mirror: %q is not of the form http[s]://HOST[:PORT][/PREFIX]", address)
	}
	return u, nil
}

// prefixOf returns what a mirror has before the name of each repository, from its first slash.
func prefixOf(mirror *url.URL) string {
	return path.Join("/", strings.TrimPrefix(mirror.Path+"/", "/v2/"))
}

// API returns the URL under which a mirror that has been parsed has its repositories.
func (m Mirror) API() *url.URL {
	u, _ := parseMirrorURL(m.URL)
	u.Path = path.Join("/v2", prefixOf(u))
	return u
}

// An endpoint is one place to pull a repository from: a mirror, or the registry itself.
type endpoint struct {
	scheme     string // empty on loopback, where both HTTPS and HTTP are tried
	host       string
	repository string
	mirrorOf   string // the host of the mirrored registry; empty for the registry itself
}

func (e endpoint) String() string {
	if e.mirrorOf != "" {
		return "mirror " + e.host
	}
	return "registry " + e.host
}

// endpoints lists, in the order to try them, the registry's own mirrors, the mirrors for *, and the registry.
func endpoints(mirrors []Mirror, named reference.Named) ([]endpoint, error) {
	host, repository := reference.Domain(named), reference.Path(named)
	var list []endpoint
	for _, wanted := range []string{canonicalHost(host), "*"} {
		for _, mirror := range mirrors {
			if canonicalHost(mirror.Host) != wanted {
				continue
			}
			u, err := parseMirrorURL(mirror.URL)
			if err != nil {
				return nil, err
			}
			list = append(list, endpoint{u.Scheme, u.Host, path.Join(prefixOf(u), repository)[1:], host})
		}
	}
	origin := endpoint{scheme: "https", host: host, repository: repository}
	if host == "docker.io" {
		origin.host = "index.docker.io"
	} else if isLoopback(host) {
		origin.scheme = ""
	}
	return append(list, origin), nil
}

// canonicalHost gives Docker Hub's several names one spelling.
func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}

// hostname drops the port.
func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

func isLoopback(host string) bool {
	name := hostname(host)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || net.ParseIP(name).IsLoopback()
}
