package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"crib/lab/scenario"
	"crib/sandbox/layout"
)

// Pool runs scenarios that have a cluster, and keeps etcd and the API server from one run for the next.
// All else is new for each run, in a sandbox of its own.
type Pool struct {
	Job Job // for every run, but for its Source

	mu     sync.Mutex
	idle   []*apiServer
	failed error // to delete a sandbox
}

// apiServer is a worker whose sandbox has only etcd and the API server.
type apiServer struct {
	layout layout.Layout
	stop   func() error
}

// Run runs a scenario, which must give those two the same flags as the earlier ones did. Call Close after the last.
func (p *Pool) Run(ctx context.Context, source string) (scenario.Outcome, scenario.Evidence) {
	job := p.Job
	job.Source = source
	server, err := p.take(ctx, job)
	if err != nil {
		return noVerdict(err), scenario.Evidence{}
	}
	job.APIFrom = &server.layout
	outcome, evidence := Run(ctx, job, func(scenario.StepTaken) {})
	if outcome.Verdict == scenario.None && !outcome.Problem.Missed { // the API server may be the cause
		p.discard(server)
		return outcome, evidence
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, server)
	return outcome, evidence
}

// take returns an idle API server, or else starts one.
func (p *Pool) take(ctx context.Context, job Job) (*apiServer, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		server := p.idle[last]
		p.idle = p.idle[:last]
		return server, nil
	}
	p.mu.Unlock()
	return startAPIServer(ctx, job)
}

func (p *Pool) discard(server *apiServer) {
	err := server.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = errors.Join(p.failed, err)
}

// Close deletes the sandboxes that were kept. No run may be going on.
func (p *Pool) Close() error {
	var stops sync.WaitGroup
	for _, server := range p.idle {
		stops.Go(func() { p.discard(server) })
	}
	stops.Wait()
	err := p.failed
	p.idle, p.failed = nil, nil
	return err
}

func startAPIServer(ctx context.Context, job Job) (*apiServer, error) {
	job.APIOnly = true
	// The worker must outlast ctx, which ends only the wait for it.
	workerCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	serving, ended := make(chan layout.Layout, 1), make(chan error, 1)
	go func() {
		defer cancel()
		outcome, _ := runWorker(workerCtx, job, func(u update) {
			if u.Serving != nil {
				serving <- *u.Serving
			}
		})
		if outcome.Problem != nil {
			ended <- errors.New(outcome.Problem.Reason)
		}
		close(ended)
	}()
	select {
	case l := <-serving:
		return &apiServer{l, func() error { cancel(); return <-ended }}, nil
	case err := <-ended:
		return nil, fmt.Errorf("start an API server: %w", errors.Join(err, ctx.Err()))
	}
}

// serveAPI is the whole work of such a worker.
func (r *run) serveAPI(ctx context.Context) update {
	err := r.start(ctx)
	if err == nil {
		r.send(update{Serving: &r.layout})
		<-ctx.Done()
	}
	outcome := scenario.Outcome{Verdict: scenario.Pass}
	if err := errors.Join(err, r.finish(context.WithoutCancel(ctx), false)); err != nil {
		outcome = noVerdict(err)
	}
	return update{Outcome: &outcome}
}
