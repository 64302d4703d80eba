package kube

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
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The certificate authorities (CAs) are made once. etcd has its own, so that it accepts
// no certificate that the cluster issues. All other certificates are made again at
// each start, since the node's address may have changed.
const (
	clusterCA    = "ca"
	etcdCA       = "etcd-ca"
	frontProxyCA = "front-proxy-ca" // for extension API servers
)

const (
	caLifetime   = 20 * 365 * 24 * time.Hour
	certLifetime = 365 * 24 * time.Hour
	mastersGroup = "system:masters"
)

func (f Folder) cert(name string) string { return f.path("pki", name+".crt") }
func (f Folder) key(name string) string  { return f.path("pki", name+".key") }

// identity is a certificate to issue. Each is a client certificate; one with hosts is a server certificate too.
type identity struct {
	file, authority string
	user, group     string
	hosts           []string
}

func (f Folder) issue(identities ...identity) error {
	for _, id := range identities {
		authority, err := f.loadOrCreateCA(id.authority)
		if err != nil {
			return err
		}
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: id.user}, NotAfter: time.Now().Add(certLifetime),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		if id.group != "" {
			template.Subject.Organization = []string{id.group}
		}
		for _, host := range id.hosts {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
		if len(id.hosts) > 0 {
			template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		}
		if err := f.sign(id.file, template, &authority); err != nil {
			return err
		}
	}
	return nil
}

func (f Folder) loadOrCreateCA(name string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(f.cert(name), f.key(name))
	if err == nil {
		return pair, nil
	}
	why := fmt.Sprintf("crib cannot use this pair (%v), and makes a new one", err)
	if name == clusterCA {
		why += "; copies of the old kubeconfig will not work"
	}
	for _, path := range []string{f.cert(name), f.key(name)} {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := f.setAside(path, why); err != nil {
			return pair, err
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "crib-" + name}, NotAfter: time.Now().Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if err := f.sign(name, template, nil); err != nil {
		return pair, err
	}
	return tls.LoadX509KeyPair(f.cert(name), f.key(name))
}

// sign writes a new key, and then its certificate. With a nil authority, the certificate is self-signed.
func (f Folder) sign(name string, template *x509.Certificate, authority *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	parent, signer := template, crypto.PrivateKey(key)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	template.NotBefore = time.Now().Add(-time.Hour) // in case the clock is set back, as a laptop's can be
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
	if err := write(f.key(name), keyPEM, 0o600); err != nil {
		return err
	}
	return write(f.cert(name), certPEM, 0o600)
}

// writeKubeconfig embeds the credentials, so the file can be copied.
func (f Folder) writeKubeconfig(path, cluster, server, user string) error {
	ca, err := os.ReadFile(f.cert(clusterCA))
	if err != nil {
		return err
	}
	certificate, err := os.ReadFile(f.cert(user))
	if err != nil {
		return err
	}
	key, err := os.ReadFile(f.key(user))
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
