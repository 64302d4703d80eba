package machine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/lab/clock"
	"crib/lab/event"
)

// defaultDisconnection outlasts the 50 s after which the control plane calls a node NotReady.
const defaultDisconnection = time.Minute

// maxRetransmission is the time after which the kubelet gives a silent connection up, and dials again.
const maxRetransmission = 45 * time.Second

// disconnection is the current one, if there is one.
type disconnection struct {
	mu    sync.Mutex
	until time.Time // zero while the kubelet is connected
	began time.Time // by the real clock

	partitioned time.Time // the same for a partition, or zero
}

// disconnectedUntil returns the zero time if the kubelet is connected.
func (m *machine) disconnectedUntil() time.Time {
	m.disconnection.mu.Lock()
	defer m.disconnection.mu.Unlock()
	return m.disconnection.until
}

// disconnect drops every packet between the kubelet and its API server for a while, and returns at once.
// It replaces an earlier disconnection.
func (m *machine) disconnect(ctx context.Context, r event.Request) (event.Outcome, error) {
	duration := cmp.Or(time.Duration(r.DownFor), defaultDisconnection)
	server, err := m.apiServer(ctx)
	if err != nil {
		return event.Outcome{}, err
	}
	d := &m.disconnection
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := dropPackets(server, duration); err != nil {
		return event.Outcome{}, fmt.Errorf("set the node's nftables (try `sudo modprobe nf_tables`): %w", err)
	}
	until := time.Now().Add(duration)
	if d.until.IsZero() {
		d.began = clock.Real()
	}
	d.until = until
	time.AfterFunc(duration, guard.Func(func() { m.expireDisconnection(until) }))
	m.record(ctx, event.Disconnect, "the kubelet cannot reach the API server for %v", duration)
	const text = `The kubelet cannot reach the API server for %v; "crib node reconnect" ends that early.`
	return event.Says(text, duration), nil
}

// expireDisconnection ends the disconnection that lasts until then, unless it has been ended or replaced.
func (m *machine) expireDisconnection(until time.Time) {
	m.disconnection.mu.Lock()
	defer m.disconnection.mu.Unlock()
	if !m.disconnection.until.Equal(until) {
		return
	}
	if _, err := m.reconnectLocked(context.Background()); err != nil {
		slog.Error("cannot end the disconnection", "error", err)
	}
}

func (m *machine) reconnect(ctx context.Context, _ event.Request) (event.Outcome, error) {
	m.disconnection.mu.Lock()
	defer m.disconnection.mu.Unlock()
	wasCutOff, err := m.reconnectLocked(ctx)
	wasPartitioned, partitionErr := m.endPartitionLocked(ctx)
	if err = cmp.Or(err, partitionErr); wasPartitioned {
		return event.Says("The node's packets pass again."), err
	}
	if !wasCutOff {
		return event.Says("The kubelet was not disconnected."), err
	}
	return event.Says("The kubelet's packets pass again."), err
}

func (m *machine) reconnectLocked(ctx context.Context) (bool, error) {
	dropped, err := deleteTable(disconnectTable())
	if err != nil {
		return false, fmt.Errorf("set the node's nftables: %w", err)
	}
	if !m.disconnection.until.IsZero() {
		m.awaitRetransmissions(clock.Real().Sub(m.disconnection.began))
	}
	m.disconnection.until = time.Time{}
	if dropped {
		m.record(ctx, event.Reconnect, "the kubelet can reach the API server again")
	}
	return dropped, nil
}

// awaitRetransmissions keeps time real until TCP, whose timers are the kernel's, has sent the lost packets again.
// It doubles its pause after each loss, from at most a second.
func (m *machine) awaitRetransmissions(lostFor time.Duration) {
	held := clock.Of(m.layout).Hold(clock.Works)
	time.AfterFunc(min(lostFor, maxRetransmission)+time.Second, guard.Func(func() { held.Close() }))
}

// apiServer returns the addresses that the kubelet dials to reach its API server.
func (m *machine) apiServer(ctx context.Context) ([]netip.AddrPort, error) {
	const fix = `start a cluster with "crib kube up", or join one with "crib kubelet --kubeconfig"`
	kubelet := m.invocation.Load()
	if kubelet == nil {
		return nil, cause.WrongState.Errorf("no kubelet is running, so none can lose its API server; %s", fix)
	}
	kubeconfig := kubelet.pathFlag("--kubeconfig")
	if kubeconfig == "" {
		return nil, cause.WrongState.Errorf("the kubelet has no API server to lose; %s", fix)
	}
	hop, err := kubelet.firstHop(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("find the API server in %s: %w", kubeconfig, err)
	}
	defaultPorts := map[string]string{"http": "80", "https": "443", "socks5": "1080"}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", cmp.Or(hop.Port(), defaultPorts[hop.Scheme]))
	if err != nil {
		return nil, fmt.Errorf("find the API server's port: %w", err)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", hop.Hostname())
	if err != nil {
		return nil, fmt.Errorf("find the API server's address: %w", err)
	}
	var addresses []netip.AddrPort
	for _, ip := range ips {
		addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return addresses, nil
}

// firstHop returns the URL of the kubeconfig's server, or of the proxy through which the kubelet calls that.
func (i invocation) firstHop(kubeconfig string) (*url.URL, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	if config.Proxy != nil {
		return config.Proxy(&http.Request{URL: server})
	}
	env := httpproxy.Config{
		HTTPProxy:  i.getenv("HTTP_PROXY", "http_proxy"),
		HTTPSProxy: i.getenv("HTTPS_PROXY", "https_proxy"),
		NoProxy:    i.getenv("NO_PROXY", "no_proxy"),
	}
	proxy, err := env.ProxyFunc()(server)
	return cmp.Or(proxy, server), err
}
