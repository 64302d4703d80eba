package node

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"crib/lab/objects"
	"crib/lab/programs"
	"crib/lab/supervise"
)

const (
	proxyMetricsPort = 10249
	proxyHealthPort  = 10256
)

// StartProxy starts kube-proxy, unless the machine lacks nft.
func (n *Node) StartProxy(ctx context.Context, program programs.Program, caller supervise.Caller) error {
	nft := findNft(caller.Env)
	if nft == "" {
		return nil
	}
	if err := cmp.Or(linkNft(), n.nameProtocols(ctx)); err != nil {
		return fmt.Errorf("prepare nft for kube-proxy: %w", err)
	}
	n.Group.Start(supervise.Command{
		Name: programs.Proxy, Program: program, Args: append([]string{program.Path}, n.proxyFlags()...), Caller: caller,
		Env:     []string{"PATH=" + nftDir + ":" + pathOf(caller.Env), realNft + "=" + nft}, // see nft.go
		Answers: func(ctx context.Context) bool { return proxyAt(proxyHealthPort).OK(ctx, "/healthz") },
	})
	return nil
}

// proxyFlags ends with the user's, which so override crib's.
func (n *Node) proxyFlags() []string {
	return append([]string{
		"--kubeconfig=" + n.ControlPlane.ProxyKubeconfig, "--hostname-override=" + n.Name(), "--proxy-mode=nftables",
		"--cluster-cidr=" + n.Info.Addresses.Pods.String(), fmt.Sprint("--healthz-bind-address=127.0.0.1:", proxyHealthPort),
		// The conntrack settings belong to the whole machine. Zero tells kube-proxy to leave them alone.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
	}, n.Spec.FlagsOf(programs.Proxy)...)
}

func proxyAt(port int) *objects.Client {
	client, _ := objects.For(programs.Proxy, &rest.Config{Host: fmt.Sprint("http://127.0.0.1:", port)}) // no files to read
	return client
}

func pathOf(env []string) (path string) {
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	return path + supervise.Sbin
}

// findNft returns the path of the program nft, or "".
func findNft(env []string) string {
	for _, dir := range filepath.SplitList(pathOf(env)) {
		path := filepath.Join(dir, "nft")
		info, err := os.Stat(path)
		if filepath.IsAbs(dir) && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// ServicesProblem says why Services do not work, or returns "" once it has dialled one.
// A problem is lasting if there is no use in waiting for it to pass.
func (n *Node) ServicesProblem(ctx context.Context) (problem string, lasting bool) {
	proxy := n.Group.Get(programs.Proxy)
	if proxy == nil {
		return fmt.Sprintf("kube-proxy is not running, so Service addresses and node ports lead nowhere: "+
			"it needs the program nft. Install the package nftables, then run %q and %q.",
			CommandLine(n.Info.Layout, "kube down"), CommandLine(n.Info.Layout, "kube up")), true
	}
	// kube-proxy's /healthz is green before it has written a rule, and for a minute after it has failed to.
	changed, synced := proxyTimes(ctx)
	if synced == 0 || synced < changed {
		if failure := lastSyncFailure(proxy.Output()); failure != "" {
			return fmt.Sprintf("kube-proxy cannot write its rules, so Services are missing or out of date: %.400s. "+
				"It tries again every 30 seconds; see %q.", failure, CommandLine(n.Info.Layout, "kube logs proxy")), true
		}
	}
	// Do not dial before there are rules: the packet would follow the default route, out to the user's network.
	if synced == 0 {
		return "kube-proxy has written no rules, so Services may lead nowhere.", false
	}
	// This is the one Service that every cluster has.
	if err := n.ControlPlane.API.Handshake(ctx, netip.AddrPortFrom(n.ControlPlane.Service, 443)); err != nil {
		return fmt.Sprintf("the Service default/kubernetes does not answer: %v", err), false
	}
	return "", false
}

// proxyTimes returns when a Service last changed, and when kube-proxy last wrote its rules. Zero is never, or unknown.
func proxyTimes(ctx context.Context) (changed, synced float64) {
	metrics, _ := proxyAt(proxyMetricsPort).Read(ctx, http.MethodGet, "/metrics", nil)
	seconds := func(name string) float64 {
		_, rest, _ := strings.Cut(string(metrics), "\nkubeproxy_sync_proxy_rules_"+name+`{ip_family="IPv4"} `)
		text, _, _ := strings.Cut(rest, "\n")
		value, _ := strconv.ParseFloat(text, 64)
		return value
	}
	return seconds("last_queued_timestamp_seconds"), seconds("last_timestamp_seconds")
}

// lastSyncFailure returns the first line of what nft last said in refusing IPv4 rules, from kube-proxy's log.
func lastSyncFailure(log string) string {
	entries := strings.Split(log, `"nftables sync failed" err=`)[1:]
	for _, entry := range slices.Backward(entries) {
		// A value of several lines is logged between < and >.
		failure, family, _ := strings.Cut(entry, ` ipFamily="`)
		if !strings.HasPrefix(family, "IPv6") {
			failure, _, _ = strings.Cut(strings.TrimLeft(failure, "<\"\n\t"), "\n")
			return unquoteLog(failure)
		}
	}
	return ""
}
