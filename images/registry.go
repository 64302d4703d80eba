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
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"crib/internal/cause"
)

var manifestTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
}, ",")

// A session is a logged-in connection to one repository.
type session struct {
	endpoint    endpoint
	client      http.Client
	idleTimeout time.Duration
	close       func()
}

func connect(ctx context.Context, e endpoint, credentials Credentials, idleTimeout time.Duration) (*session, error) {
	var options []name.Option
	if e.scheme == "" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(e.host, options...)
	if err != nil {
		return nil, cause.Invalid.Wrap(err)
	}
	repository := registry.Repo(e.repository)
	base, err := newTransport(e.host, idleTimeout)
	if err != nil {
		return nil, err
	}
	loggedIn, err := transport.NewWithContext(ctx, registry, credentials.authenticator(ctx, e, repository),
		transport.NewUserAgent(fixedScheme{e, base}, "crib"), []string{repository.Scope(transport.PullScope)})
	if err != nil {
		base.CloseIdleConnections()
		return nil, requestError(err, e)
	}
	return &session{e, http.Client{Transport: loggedIn}, idleTimeout, base.CloseIdleConnections}, nil
}

// manifest fetches a manifest or an index by tag or digest.
func (s *session) manifest(ctx context.Context, identifier string) (io.ReadCloser, error) {
	return s.download(ctx, "manifests/"+identifier, manifestTypes)
}

func (s *session) open(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	if blob.MediaType.IsImage() || blob.MediaType.IsIndex() {
		return s.manifest(ctx, blob.Digest.String())
	}
	return s.download(ctx, "blobs/"+blob.Digest.String(), "*/*")
}

// get requests a resource of the repository, from an offset on.
func (s *session) get(ctx context.Context, resource, accept string, offset int64) (io.ReadCloser, error) {
	e := s.endpoint
	// The transport replaces this scheme with the one that the registry answered on.
	u := url.URL{Scheme: "https", Host: e.host, Path: "/v2/" + e.repository + "/" + resource}
	if e.mirrorOf != "" {
		// This is how containerd tells a mirror of many registries which one it means.
		u.RawQuery = url.Values{"ns": {e.mirrorOf}}.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, cause.Invalid.Wrap(err)
	}
	request.Header.Set("Accept", accept)
	want := http.StatusOK
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		want = http.StatusPartialContent
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, requestError(err, e)
	}
	if err := transport.CheckError(response, want); err != nil {
		response.Body.Close()
		return nil, requestError(err, e)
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
