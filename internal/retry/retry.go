// Package retry makes HTTP downloads outlast a busy server and a bad connection.
//
// Transport, in retry.go, repeats a request that the server asks to have repeated.
// Get, in resume.go, continues a body from where it was cut. Read them in that order.
package retry

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	maxAttempts = 5
	firstDelay  = 200 * time.Millisecond // doubles with each attempt
	maxDelay    = time.Minute            // an answer with a longer Retry-After is final
)

// Transport repeats a request that is answered with 408, 429 or 5xx. When it gives up, it returns the last answer.
type Transport struct {
	Next        http.RoundTripper
	IdleTimeout time.Duration // how long the server may send nothing, before the header or within the body
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	repeatable := request.Body == nil || request.GetBody != nil
	for attempt := 1; ; attempt++ {
		response, err := t.send(request)
		if err != nil || !temporary(response.StatusCode) || !repeatable || attempt == maxAttempts {
			return response, err
		}
		delay := max(backoff(attempt), retryAfter(response.Header))
		deadline, hasDeadline := ctx.Deadline()
		if delay > maxDelay || hasDeadline && delay > time.Until(deadline) {
			return response, nil // the server's answer says more than a timeout would
		}
		response.Body.Close()
		if err := sleep(ctx, delay); err != nil {
			return nil, err
		}
		if request.Body != nil {
			request = request.Clone(ctx)
			request.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

func temporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5
}

// backoff is partly random, so that requests which were refused together do not return together.
func backoff(attempt int) time.Duration {
	delay := firstDelay << (attempt - 1)
	return delay + rand.N(delay/4)
}

// retryAfter reads a number of seconds or a date (RFC 9110, section 10.2.3). It returns 0 for anything else.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // too large a number gives the largest
	return time.Duration(seconds) * time.Second
}

func sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
