package node

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"time"

	"crib/internal/cause"
	"crib/sandbox/api"
)

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	api.Info.Handle(mux, n.info)
	api.AwaitServer.Handle(mux, n.server.await)
	api.RestartServer.Handle(mux, n.restartServer)
	api.SetPodRange.Handle(mux, n.setPodRange)
	api.Watch.Handle(mux, n.watch)
	api.ShellHandler(shell).Handle(mux)

	n.trace.Handle(mux)
	n.faults.Handle(mux)

	api.StartKube.Handle(mux, n.startKube)
	api.StopKube.Handle(mux, n.stopKube)
	api.Bind.Handle(mux, n.bind)
	api.Publish.Handle(mux, n.publish)
	api.Import.Handle(mux, n.network.Import)
	api.Borrow.Handle(mux, n.network.Borrow)

	api.RunPod.Handle(mux, n.runPod)
	api.StopPod.Handle(mux, n.stopPod)
	api.PodTraffic.Handle(mux, n.podTraffic)

	api.CreateContainer.Handle(mux, n.createContainer)
	api.StartContainer.Handle(mux, n.startContainer)
	api.StopContainer.Handle(mux, n.stopContainer)
	api.ContainerStatus.Handle(mux, n.containerStatus)
	api.RemoveContainer.Handle(mux, n.removeContainer)
	api.ReopenLog.Handle(mux, n.reopenLog)
	api.Limit.Handle(mux, n.limit)
	api.Measure.Handle(mux, n.measure)
	api.ExecSync.Handle(mux, n.execSync)

	api.ExecURL.Handle(mux, n.execURL)
	api.AttachURL.Handle(mux, n.attachURL)
	api.PortForwardURL.Handle(mux, n.portForwardURL)

	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	return mux
}

func (n *node) info(context.Context, api.None) (api.NodeInfo, error) {
	return api.NodeInfo{Config: n.config, StartedAt: n.startedAt, StreamURL: n.streamURL, Addresses: n.network.Addresses()}, nil
}

func (n *node) restartServer(_ context.Context, downFor time.Duration) (api.None, error) {
	slog.Info("restarting the CRI server on request", "downFor", downFor)
	return api.None{}, n.server.restart(downFor)
}

func (n *node) setPodRange(_ context.Context, addresses netip.Prefix) (api.None, error) {
	if err := n.network.SetPodRange(addresses); err != nil {
		return api.None{}, cause.Invalid.Errorf("%w", err)
	}
	return api.None{}, nil
}
