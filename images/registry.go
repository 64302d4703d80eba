package images

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"crib/internal/cause"
	"crib/internal/retry"
)

var manifestTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
}, ",")

// A session is a logged-in connection to one repository.
type session struct {
	endpoint endpoint
	client   *http.Client
	close    func()
}

func connect(ctx context.Context, e endpoint, credentials Credentials, limits limits, node Dial) (*session, error) {
	base, err := newTransport(e.host, limits.idleTimeout, node)
	if err != nil {
		return nil, err
	}
	retrying := transport.NewUserAgent(retry.Transport{Next: base, IdleTimeout: limits.idleTimeout}, "crib")
	challenge, err := ping(ctx, e, retrying)
	if err != nil {
		base.CloseIdleConnections()
		return nil, err
	}
	e.scheme = "https"
	if challenge.Insecure {
		e.scheme = "http"
	}
	l := &login{
		endpoint: e, next: fixedScheme{e, retrying}, headers: map[string]string{},
		credentials: sync.OnceValue(func() authn.AuthConfig { return credentials.choose(ctx, e, limits.helperTimeout) }),
	}
	if challenge.Scheme != "" {
		if err := l.answer(ctx, e.host, challenge); err != nil {
			base.CloseIdleConnections()
			return nil, requestError(err, e)
		}
	}
	return &session{e, &http.Client{Transport: l}, base.CloseIdleConnections}, nil
}

// ping asks for /v2/, to learn whether the endpoint wants a login, and on loopback whether it speaks HTTPS.
func ping(ctx context.Context, e endpoint, next http.RoundTripper) (*transport.Challenge, error) {
	var options []name.Option
	if e.scheme == "" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(e.host, options...)
	if err != nil {
		return nil, cause.Invalid.Wrap(err)
	}
	challenge, err := transport.Ping(ctx, registry, fixedScheme{e, next})
	if err != nil {
		return nil, requestError(err, e)
	}
	if e.scheme != "" {
		challenge.Insecure = e.scheme == "http"
	}
	return challenge, nil
}

// manifest fetches a manifest or an index by tag or digest.
func (s *session) manifest(ctx context.Context, identifier string) (io.ReadCloser, error) {
	return s.get(ctx, s.address("manifests/"+identifier), manifestTypes)
}

func (s *session) open(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if blob.MediaType.IsImage() || blob.MediaType.IsIndex() {
		return s.manifest(ctx, blob.Digest.String())
	}
	body, err := s.get(ctx, s.address("blobs/"+blob.Digest.String()), "*/*")
	if !errors.Is(err, cause.NotFound) {
		return body, err
	}
	// A "foreign" layer is one that the registry may not pass on. The manifest says where else it is.
	for _, address := range blob.URLs[:min(len(blob.URLs), maxCandidates)] {
		body, urlErr := s.get(ctx, address, "*/*")
		if urlErr == nil {
			return body, nil
		}
		err = fmt.Errorf("%w; at another URL in the manifest: %w", err, urlErr)
	}
	return nil, err
}

// address returns the URL of a resource of the repository.
func (s *session) address(resource string) string {
	e := s.endpoint
	u := url.URL{Scheme: e.scheme, Host: e.host, Path: "/v2/" + e.repository + "/" + resource}
	if e.mirrorOf != "" {
		// This is how containerd tells a mirror of many registries which one it means.
		u.RawQuery = url.Values{"ns": {e.mirrorOf}}.Encode()
	}
	return u.String()
}

func (s *session) get(ctx context.Context, address, accept string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, cause.Invalid.Wrap(err)
	}
	request.Header.Set("Accept", accept)
	response, err := retry.Get(s.client, request)
	if err != nil {
		return nil, requestError(err, s.endpoint)
	}
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		response.Body.Close()
		return nil, requestError(err, s.endpoint)
	}
	return response.Body, nil
}

// requestError gives a failed request's error a kind, and adds the fix where there is one.
func requestError(err error, e endpoint) error {
	// Check this first: on loopback plain HTTP is tried after HTTPS, and err holds both failures.
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause.Unavailable.Errorf(
			"%w: to trust a private CA, save it as ~/.config/containers/certs.d/%s/ca.crt", err, e.host)
	}
	if httpErr, ok := errors.AsType[*transport.Error](err); ok {
		status := fmt.Sprintf("%d %s", httpErr.StatusCode, http.StatusText(httpErr.StatusCode))
		if len(httpErr.Errors) > 0 {
			status += fmt.Sprintf(", %.200q", httpErr.Errors[0].Message)
		}
		switch httpErr.StatusCode {
		case http.StatusNotFound:
			return cause.NotFound.Errorf("not found (%s)", status)
		case http.StatusUnauthorized, http.StatusForbidden:
			return cause.Denied.Errorf("access denied (%s): check the name, or log in with `docker login %s`",
				status, canonicalHost(e.host))
		default:
			return cause.Unavailable.Errorf("answered %s", status)
		}
	}
	if request, ok := err.(*url.Error); ok { //nolint:errorlint // only an outermost URL can be dropped
		err = request.Err // leave the URL out of the message: after a redirect it holds a secret signature
	}
	return cause.Unavailable.Wrap(err)
}
