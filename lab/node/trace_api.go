package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/machine"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/lab/tap"
	"crib/lab/trace"
)

// apiProxy names the certificate of the proxy for --trace-api, and the kubeconfig that leads the kubelet to it.
const apiProxy = "api-proxy"

// traceAPI puts a proxy between the kubelet and the API server, if the Spec asks for that and there is none yet.
// It is not there otherwise, since the kubelet can tell: with the API server down, its connection is not refused.
func (n *Node) traceAPI() error {
	keys, plane := pki.Store(folder.Of(n.Info.Layout)), &n.ControlPlane
	isWanted := n.Spec.TraceAPI && plane.Kubeconfig != ""
	if n.Info.Layout.Node == "" {
		trace.FlagsOf(n.Info.Layout).Set(tap.TracesAPI, isWanted)
	}
	if !isWanted || plane.Kubeconfig == keys.Kubeconfig(apiProxy) {
		return nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", plane.Kubeconfig)
	if err != nil {
		return err
	}
	server, err := n.proxyTo(config)
	if err != nil {
		return err
	}
	identity := pki.Identity{File: apiProxy, Authority: pki.ClusterCA, User: apiProxy, Hosts: []string{"127.0.0.1"}}
	if err := keys.Issue(identity); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = server.ServeTLS(listener, keys.Cert(apiProxy), keys.Key(apiProxy)) }() // until this process ends
	plane.Kubeconfig = keys.Kubeconfig(apiProxy)
	return keys.WriteKubeconfig(plane.Kubeconfig, n.Name(), "https://"+listener.Addr().String(), programs.Kubelet)
}

// proxyTo returns a server that makes the kubelet's requests in its name.
func (n *Node) proxyTo(kubelets *rest.Config) (*http.Server, error) {
	upstream, transportErr := rest.TransportFor(kubelets)
	target, urlErr := url.Parse(kubelets.Host)
	own, certErr := tls.X509KeyPair(kubelets.CertData, kubelets.KeyData)
	if err := errors.Join(transportErr, urlErr, certErr); err != nil {
		return nil, err
	}
	role := rpc.NewClient(roles.Machine.Socket(n.Info.Layout))
	kubeletPID := func(ctx context.Context) int {
		state, _ := machine.InspectKubelet.Do(ctx, role, rpc.None{}) // without that role, there is no kubelet
		return state.PID
	}
	quiet := log.New(io.Discard, "", 0) // of each watch that a kubelet leaves
	return &http.Server{
		ErrorLog: quiet,
		Handler: &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: tap.NewRequests(n.Sandbox, n.Info.Config, upstream, kubeletPID), ErrorLog: quiet,
			// The kubelet must get no reply either, and not a proxy's 502.
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		},
		// A pod on the node's network can reach the port, and must not get the kubelet's rights.
		TLSConfig: &tls.Config{ClientAuth: tls.RequireAnyClientCert, VerifyConnection: func(c tls.ConnectionState) error {
			if !bytes.Equal(c.PeerCertificates[0].Raw, own.Certificate[0]) {
				return errors.New("the client is not the kubelet")
			}
			return nil
		}},
	}, nil
}
