package images

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// A login is an http.RoundTripper that answers a registry's challenges:
//
//	GET /v2/app/manifests/1        401, WWW-Authenticate: Bearer realm="https://auth.example/token"
//	GET the realm, with a password 200, a token
//	GET /v2/app/manifests/1        200, given the token
//
// Any request may be challenged: /v2/ itself may be open, and a token expires.
type login struct {
	endpoint    endpoint
	next        http.RoundTripper
	credentials func() authn.AuthConfig // called only for a challenge, since it may run a helper

	mu      sync.Mutex
	headers map[string]string // the Authorization for each host, as a redirect may lead to another registry
}

func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	response.Body.Close()
	challenge := parseChallenge(response.Header)
	challenge.Insecure = request.URL.Scheme == "http" && l.endpoint.scheme == "http"
	if err := l.answer(request.Context(), request.URL.Host, challenge); err != nil {
		return nil, err
	}
	return l.send(request)
}

func (l *login) send(request *http.Request) (*http.Response, error) {
	l.mu.Lock()
	header := l.headers[request.URL.Host]
	l.mu.Unlock()
	if header != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", header)
	}
	return l.next.RoundTrip(request)
}

// answer works out the Authorization for later requests to host. Only the endpoint's own host gets credentials.
func (l *login) answer(ctx context.Context, host string, challenge *transport.Challenge) error {
	var auth authn.AuthConfig
	if host == l.endpoint.host {
		auth = l.credentials()
	}
	var header string
	switch {
	case auth.RegistryToken != "":
		header = "Bearer " + auth.RegistryToken
	case strings.EqualFold(challenge.Scheme, "bearer"):
		token, err := l.fetchToken(ctx, host, auth, challenge)
		if err != nil {
			return err
		}
		header = "Bearer " + cmp.Or(token.AccessToken, token.Token)
	case auth.Username != "":
		header = "Basic " + base64.StdEncoding.EncodeToString([]byte(auth.Username+":"+auth.Password))
	case auth.Auth != "":
		header = "Basic " + auth.Auth
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.headers[host] = header
	return nil
}

func (l *login) fetchToken(
	ctx context.Context, host string, auth authn.AuthConfig, challenge *transport.Challenge,
) (*transport.Token, error) {
	// Exchange refuses a realm at a private address, unless that is the very host and port of the
	// registry which it is given. Another port of the endpoint's own machine is as trustworthy.
	realm, err := url.Parse(challenge.Parameters["realm"])
	if err == nil && host == l.endpoint.host && sameMachine(realm.Host, host) {
		host = realm.Host
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return nil, err
	}
	scopes := strings.Fields(challenge.Parameters["scope"])
	if own := "repository:" + l.endpoint.repository + ":pull"; !slices.Contains(scopes, own) {
		scopes = append(scopes, own)
	}
	return transport.Exchange(ctx, registry, authn.FromConfig(auth), l.next, scopes, challenge)
}

func sameMachine(a, b string) bool {
	return hostname(a) == hostname(b) || isLoopback(a) && isLoopback(b)
}

// parseChallenge returns the Bearer challenge among a response's (RFC 9110, section 11.6.1), or else a Basic one.
func parseChallenge(header http.Header) *transport.Challenge {
	bearerScheme := regexp.MustCompile(`(?i)(?:^|,)\s*bearer\s`)
	parameter := regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))`)
	all := strings.Join(header.Values("WWW-Authenticate"), ",")
	start := bearerScheme.FindStringIndex(all)
	if start == nil {
		return &transport.Challenge{Scheme: "basic"}
	}
	parameters := map[string]string{}
	// Backward, so that a later challenge's realm does not replace this one's.
	for _, match := range slices.Backward(parameter.FindAllStringSubmatch(all[start[1]:], -1)) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return &transport.Challenge{Scheme: "bearer", Parameters: parameters}
}
