package cluster

import (
	"fmt"

	"crib/lab/node"
	"crib/lab/pki"
	"crib/lab/programs"
)

const (
	etcdClients = "https://127.0.0.1:2379"
	etcdPeers   = "https://127.0.0.1:2380"
	// serviceAccounts names the key that signs service account tokens. It is stored
	// as a certificate authority only because those are made once and then kept.
	serviceAccounts  = "service-accounts"
	apiServing       = "apiserver-serving"
	metricsServing   = "metrics-serving"
	etcdClient       = "etcd-client"
	frontProxyClient = "front-proxy-client"
)

// identities lists the certificates with which the components serve and call one another.
func (c *controlPlane) identities() []pki.Identity {
	return append(c.nodeIdentities(), []pki.Identity{
		{File: programs.Etcd, Authority: pki.EtcdCA, User: "etcd", Hosts: []string{"127.0.0.1"}},
		{File: etcdClient, Authority: pki.EtcdCA, User: programs.APIServer},
		{File: frontProxyClient, Authority: pki.FrontProxyCA, User: frontProxyClient},
		{File: apiServing, Authority: pki.ClusterCA, User: programs.APIServer, Hosts: []string{
			"127.0.0.1", "localhost", apiForKubelet.String(), c.plan.API.Addr().String(), c.info.Addresses.Node.String(),
			c.info.Addresses.ClusterDNS.String(),   // for the kubelets of added nodes
			c.plan.Services.Addr().Next().String(), // the address of the Service "kubernetes"
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		}},
		{File: metricsServing, Authority: pki.ClusterCA, User: "crib-metrics", Hosts: []string{"127.0.0.1"}},
		// The API server calls the kubelet with this one.
		{File: programs.APIServer, Authority: pki.ClusterCA, User: programs.APIServer, Group: pki.MastersGroup},
		{
			File: programs.ControllerManager, Authority: pki.ClusterCA,
			User: "system:kube-controller-manager", Group: pki.MastersGroup,
		},
		{File: programs.Scheduler, Authority: pki.ClusterCA, User: "system:kube-scheduler"},
	}...)
}

// nodeIdentities are those that every node needs.
func (s *sandbox) nodeIdentities() []pki.Identity {
	return []pki.Identity{
		pki.Admin,
		{File: programs.Proxy, Authority: pki.ClusterCA, User: "system:kube-proxy"},
		{File: programs.Kubelet, Authority: pki.ClusterCA, User: "system:node:" + s.nodeName(), Group: "system:nodes"},
	}
}

// flags returns a component's flags. The user's come last, and so override crib's.
func (c *controlPlane) flags(component string) []string {
	keys := c.keys
	var list []string
	set := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			list = append(list, "--"+pairs[i]+"="+pairs[i+1])
		}
	}
	switch component {
	case programs.Etcd:
		set("data-dir", c.folder.Path("etcd"), "initial-cluster", "default="+etcdPeers,
			"listen-client-urls", etcdClients, "advertise-client-urls", etcdClients,
			"listen-peer-urls", etcdPeers, "initial-advertise-peer-urls", etcdPeers)
		// A lone member has no peers to wait for, so it can elect itself before the API server asks. A quicker
		// heartbeat would burden a slow host, and leave fast time few moments at which all is idle.
		set("heartbeat-interval", "50", "election-timeout", "250")
		// A hostNetwork pod can reach this loopback address, so both ports require a client certificate.
		for _, side := range []string{"", "peer-"} {
			set(side+"cert-file", keys.Cert(programs.Etcd), side+"key-file", keys.Key(programs.Etcd),
				side+"trusted-ca-file", keys.Cert(pki.EtcdCA), side+"client-cert-auth", "true")
		}
	case programs.APIServer:
		set("etcd-servers", etcdClients, "etcd-cafile", keys.Cert(pki.EtcdCA),
			"etcd-certfile", keys.Cert(etcdClient), "etcd-keyfile", keys.Key(etcdClient))
		set("advertise-address", c.info.Addresses.Node.String(), "secure-port", fmt.Sprint(c.plan.API.Port()),
			"service-cluster-ip-range", c.plan.Services.String(),
			"tls-cert-file", keys.Cert(apiServing), "tls-private-key-file", keys.Key(apiServing))
		set("enable-priority-and-fairness", "false") // one user needs no queues, and they take time to set up
		set("anonymous-auth", "false", "client-ca-file", keys.Cert(pki.ClusterCA), "authorization-mode", "Node,RBAC",
			"enable-admission-plugins", "NodeRestriction", "allow-privileged", "true")
		set("service-account-issuer", "https://kubernetes.default.svc.cluster.local",
			"service-account-key-file", keys.Key(serviceAccounts), "service-account-signing-key-file", keys.Key(serviceAccounts))
		set("kubelet-client-certificate", keys.Cert(component), "kubelet-client-key", keys.Key(component),
			"kubelet-preferred-address-types", "InternalIP")
		set("requestheader-client-ca-file", keys.Cert(pki.FrontProxyCA), "requestheader-allowed-names", frontProxyClient,
			"requestheader-username-headers", "X-Remote-User", "requestheader-group-headers", "X-Remote-Group",
			"requestheader-extra-headers-prefix", "X-Remote-Extra-",
			"proxy-client-cert-file", keys.Cert(frontProxyClient), "proxy-client-key-file", keys.Key(frontProxyClient))
		list = append(list, c.apiFlags...)
	case programs.ControllerManager:
		set("kubeconfig", keys.Kubeconfig(component), "secure-port", "0", "leader-elect", "false",
			"kube-api-qps", "500", "kube-api-burst", "500",
			"root-ca-file", keys.Cert(pki.ClusterCA), "service-account-private-key-file", keys.Key(serviceAccounts),
			"cluster-signing-cert-file", keys.Cert(pki.ClusterCA), "cluster-signing-key-file", keys.Key(pki.ClusterCA),
			"flex-volume-plugin-dir", node.VolumePlugins)
	case programs.Scheduler:
		set("kubeconfig", keys.Kubeconfig(component), "secure-port", "0", "leader-elect", "false")
	}
	return append(list, c.plan.Spec.FlagsOf(component)...)
}
