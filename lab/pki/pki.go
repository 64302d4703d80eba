// Package pki makes a cluster's certificate authorities, certificates and kubeconfigs.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"crib/lab/folder"
)

// The certificate authorities (CAs) are made once. etcd has its own, so that it accepts
// no certificate that the cluster issues. All other certificates are made again at
// each start, since the node's address may have changed.
const (
	ClusterCA    = "ca"
	EtcdCA       = "etcd-ca"
	FrontProxyCA = "front-proxy-ca" // for extension API servers
)

const (
	caLifetime   = 20 * 365 * 24 * time.Hour
	certLifetime = 365 * 24 * time.Hour
)

// MastersGroup may do anything.
const MastersGroup = "system:masters"

// Admin is the administrator, whom the API server and a lone kubelet both obey.
var Admin = Identity{File: "admin", Authority: ClusterCA, User: "crib-admin", Group: MastersGroup}

// Store is the pki folder of a sandbox. Each pair of files in it has a name.
type Store folder.Folder

// Kubeconfig is the path of the kubeconfig that has a pair.
func (s Store) Kubeconfig(name string) string {
	return folder.Folder(s).Path("pki", name+".kubeconfig")
}

// Cert is the path of a pair's certificate.
func (s Store) Cert(name string) string { return folder.Folder(s).Path("pki", name+".crt") }

// Key is the path of a pair's private key.
func (s Store) Key(name string) string { return folder.Folder(s).Path("pki", name+".key") }

// Identity is a certificate to issue. Each is a client certificate; one with hosts is a server certificate too.
type Identity struct {
	File, Authority string
	User, Group     string
	Hosts           []string
}

// Issue writes a new pair for each identity.
func (s Store) Issue(identities ...Identity) error {
	for _, id := range identities {
		authority, err := s.LoadOrCreateCA(id.Authority)
		if err != nil {
			return err
		}
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: id.User}, NotAfter: time.Now().Add(certLifetime),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		if id.Group != "" {
			template.Subject.Organization = []string{id.Group}
		}
		for _, host := range id.Hosts {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
		if len(id.Hosts) > 0 {
			template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		}
		if err := s.sign(id.File, template, &authority); err != nil {
			return err
		}
	}
	return nil
}

// LoadOrCreateCA makes a new authority if there is none that it can use.
func (s Store) LoadOrCreateCA(name string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.Cert(name), s.Key(name))
	if err == nil {
		return pair, nil
	}
	why := fmt.Sprintf("crib cannot use this pair (%v), and makes a new one", err)
	if name == ClusterCA {
		why += "; copies of the old kubeconfig will not work"
	}
	for _, path := range []string{s.Cert(name), s.Key(name)} {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := folder.Folder(s).SetAside(path, why); err != nil {
			return pair, err
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "crib-" + name}, NotAfter: time.Now().Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if err := s.sign(name, template, nil); err != nil {
		return pair, err
	}
	return tls.LoadX509KeyPair(s.Cert(name), s.Key(name))
}

// sign writes a new key, and then its certificate. With a nil authority, the certificate is self-signed.
func (s Store) sign(name string, template *x509.Certificate, authority *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	parent, signer := template, crypto.PrivateKey(key)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	template.NotBefore = time.Unix(0, 0) // so that it is still valid when a clock is stepped back
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return fmt.Errorf("sign the certificate %s: %w", name, err)
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return fmt.Errorf("encode the key %s: %w", name, err)
	}
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: signed})
	if err != nil {
		return fmt.Errorf("encode the certificate %s: %w", name, err)
	}
	write := os.WriteFile
	if authority == nil { // only a CA must survive a crash intact; the next start replaces the others
		write = func(path string, data []byte, mode fs.FileMode) error { return renameio.WriteFile(path, data, mode) }
	}
	if err := write(s.Key(name), keyPEM, 0o600); err != nil {
		return err
	}
	return write(s.Cert(name), certPEM, 0o600)
}

// ClientConfig has the credentials of a pair, for a server whose certificate is from an authority.
func (s Store) ClientConfig(server, authority, name string) *rest.Config {
	files := rest.TLSClientConfig{CAFile: s.Cert(authority), CertFile: s.Cert(name), KeyFile: s.Key(name)}
	return &rest.Config{Host: server, TLSClientConfig: files}
}

// WriteKubeconfig embeds the credentials, so the file can be copied.
func (s Store) WriteKubeconfig(path, cluster, server, user string) error {
	ca, err := os.ReadFile(s.Cert(ClusterCA))
	if err != nil {
		return err
	}
	certificate, err := os.ReadFile(s.Cert(user))
	if err != nil {
		return err
	}
	key, err := os.ReadFile(s.Key(user))
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{cluster: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*kubeconfig.AuthInfo{cluster: {ClientCertificateData: certificate, ClientKeyData: key}},
		Contexts:       map[string]*kubeconfig.Context{cluster: {Cluster: cluster, AuthInfo: cluster}},
		CurrentContext: cluster,
	}, path)
}
