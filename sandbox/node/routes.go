package node

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"time"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/sandbox/api"
)

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	api.Info.Handle(mux, n.info)
	api.AwaitServer.Handle(mux, n.server.await)
	api.RestartServer.Handle(mux, n.restartServer)
	api.SetPodRange.Handle(mux, n.setPodRange)
	api.Watch.Handle(mux, n.watch)
	api.Shell.Handle(mux, shell)
	api.ShutDown.Handle(mux, n.shutDown)

	api.TerminateContainers.Handle(mux, n.terminateContainers)
	api.PowerOff.Handle(mux, n.powerOff)
	api.ResetMounts.Handle(mux, n.resetMounts)
	api.PowerOn.Handle(mux, n.powerOn)

	n.observer.Handle(mux)
	if n.config.Layout.Node == "" {
		api.StartNode.Handle(mux, n.startNode)
		api.StopNode.Handle(mux, n.stopNode)
	}

	api.StartRole.Handle(mux, n.startRole)
	api.StopRole.Handle(mux, n.stopRole)
	api.Bind.Handle(mux, n.binds.bind)
	api.Publish.Handle(mux, n.publish)
	api.ForwardToUser.Handle(mux, n.network.ForwardToUser)
	api.AddAddress.Handle(mux, n.network.AddAddress)

	api.RunPod.Handle(mux, n.runPod)
	api.StopPod.Handle(mux, n.stopPod)
	api.InterruptPods.Handle(mux, n.interruptPods)
	api.HostPorts.Handle(mux, n.hostPorts)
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

func (n *node) info(context.Context, rpc.None) (api.NodeInfo, error) {
	if n.draining.Load() { // so that no command takes it for a running one
		return api.NodeInfo{}, cause.Unavailable.Errorf("the sandbox is shutting down")
	}
	n.mu.Lock()
	startedAt := n.startedAt
	n.mu.Unlock()
	return api.NodeInfo{
		Config: n.config, StartedAt: startedAt, PoweredOff: n.server.off.Load(), StreamURL: n.streamURL,
		Addresses: api.Addresses(n.network.Addresses()),
	}, nil
}

func (n *node) restartServer(_ context.Context, downFor time.Duration) (rpc.None, error) {
	slog.Info("restarting the CRI server on request", "downFor", downFor)
	return rpc.None{}, n.server.restart(downFor)
}

func (n *node) setPodRange(_ context.Context, addresses netip.Prefix) (rpc.None, error) {
	if err := n.network.SetPodRange(addresses); err != nil {
		return rpc.None{}, cause.Invalid.Errorf("%w", err)
	}
	return rpc.None{}, nil
}

func (n *node) publish(p api.Publication) (io.Closer, error) {
	target := netip.AddrPortFrom(n.network.Addresses().Node, p.NodePort)
	return n.network.Publish(p.Listen, target, p.Protocol)
}
