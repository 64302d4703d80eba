package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"crib/internal/cause"
)

const maxResumes = 5

// A download is a response body that times out if the server sends nothing,
// and resumes with a Range request if the connection breaks.
type download struct {
	request     func(offset int64) (io.ReadCloser, error)
	body        io.ReadCloser
	idleTimeout time.Duration
	idleTimer   *time.Timer // cancels the request; runs only during a Read
	cancel      context.CancelCauseFunc

	offset, resumedAt int64
	resumes           int
}

func (s *session) download(ctx context.Context, resource, accept string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request := func(offset int64) (io.ReadCloser, error) { return s.get(ctx, resource, accept, offset) }
	body, err := request(0)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	d := &download{request: request, body: body, idleTimeout: s.idleTimeout, cancel: cancel}
	d.idleTimer = time.AfterFunc(d.idleTimeout, func() { cancel(fmt.Errorf("no data for %s", d.idleTimeout)) })
	d.idleTimer.Stop()
	return d, nil
}

func (d *download) Read(p []byte) (int, error) {
	d.idleTimer.Reset(d.idleTimeout)
	defer d.idleTimer.Stop()
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	// Resume only if this connection delivered some bytes, so that a dead server fails the pull quickly.
	if d.offset > d.resumedAt && d.resumes < maxResumes {
		if rest, err := d.request(d.offset); err == nil {
			d.body.Close()
			d.body, d.resumedAt = rest, d.offset
			d.resumes++
			return n, nil
		}
	}
	return n, cause.Unavailable.Errorf("the download was cut after %d bytes: %w", d.offset, err)
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}
