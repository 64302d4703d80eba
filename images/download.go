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

// A download is a response body that gives up on a silent server, and carries on where it was cut.
type download struct {
	request  func(offset int64) (io.ReadCloser, error)
	body     io.ReadCloser
	patience time.Duration
	watchdog *time.Timer // cancels the request; runs only during a Read
	cancel   context.CancelCauseFunc

	offset, resumedAt int64
	resumes           int
}

func (s *session) download(ctx context.Context, resource, accept string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	d := &download{patience: s.patience, cancel: cancel}
	d.request = func(offset int64) (io.ReadCloser, error) { return s.get(ctx, resource, accept, offset) }
	var err error
	if d.body, err = d.request(0); err != nil {
		cancel(nil)
		return nil, err
	}
	d.watchdog = time.AfterFunc(d.patience, func() { cancel(fmt.Errorf("no data for %s", d.patience)) })
	d.watchdog.Stop()
	return d, nil
}

func (d *download) Read(p []byte) (int, error) {
	d.watchdog.Reset(d.patience)
	defer d.watchdog.Stop()
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	// Only a connection that brought something earns another try, so a failure stays quick.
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
