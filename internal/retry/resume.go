package retry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"crib/internal/cause"
)

// Get sends a GET request. If the answer is 200, its body goes on over a new connection when one breaks.
// The file may have changed by then, so the caller should verify a checksum.
//
// Resuming goes through the client again, since a token or the signed URL of a redirect may have expired.
func Get(client *http.Client, request *http.Request) (*http.Response, error) {
	// A range counts the bytes as they are stored, so net/http must not ask for gzip and undo it.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err == nil && response.StatusCode == http.StatusOK {
		response.Body = &resumingBody{client: client, request: request, body: response.Body}
	}
	return response, err
}

type resumingBody struct {
	client            *http.Client
	request           *http.Request
	body              io.ReadCloser
	offset, resumedAt int64
}

func (b *resumingBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.offset += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	// Resume only if this connection delivered some bytes, so that a dead server fails the download quickly.
	if b.offset > b.resumedAt && b.resume() {
		return n, nil
	}
	return n, cause.Unavailable.Errorf("the download was cut short after %d bytes: %w", b.offset, err)
}

// resume replaces the body with one that starts at the offset, and reports whether it could.
func (b *resumingBody) resume() bool {
	b.body.Close()
	b.resumedAt = b.offset
	request := b.request.Clone(b.request.Context())
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", b.offset))
	response, err := b.client.Do(request)
	if err != nil {
		return false
	}
	ok := false
	switch response.StatusCode {
	case http.StatusPartialContent:
		ok = strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", b.offset))
	case http.StatusOK: // the server knows no ranges, and starts again
		_, err := io.CopyN(io.Discard, response.Body, b.offset)
		ok = err == nil
	}
	if !ok {
		response.Body.Close()
		return false
	}
	b.body = response.Body
	return true
}

func (b *resumingBody) Close() error { return b.body.Close() }
