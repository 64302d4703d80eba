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

// The authorities are made once. etcd has its own, so that no certificate which
// the cluster hands out can reach it. All other certificates are made anew at
// each start, since the node's address may have changed.
const (
	clusterCA = "ca"
	etcdCA    = "etcd-ca"
	frontCA   = "front-proxy-ca" // for extension API servers
)

const (
	authorityLife   = 20 * 365 * 24 * time.Hour
	certificateLife = 365 * 24 * time.Hour
	masters         = "system:masters"
)

func (f Folder) cert(name string) string { return f.path("pki", name+".crt") }
func (f Folder) key(name string) string  { return f.path("pki", name+".key") }

// identity is a certificate to issue. One with hosts can serve as well as call.
type identity struct {
	file, authority string
	user, group     string
	hosts           []string
}

func (f Folder) issue(identities ...identity) error {
	for _, id := range identities {
		authority, err := f.authority(id.authority)
		if err != nil {
			return err
		}
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: id.user}, NotAfter: time.Now().Add(certificateLife),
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

func (f Folder) authority(name string) (tls.Certificate, error) {
	if _, err := os.Stat(f.cert(name)); errors.Is(err, fs.ErrNotExist) {
		if err := f.sign(name, &x509.Certificate{
			Subject: pkix.Name{CommonName: "crib-" + name}, NotAfter: time.Now().Add(authorityLife),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		}, nil); err != nil {
			return tls.Certificate{}, err
		}
	}
	pair, err := tls.LoadX509KeyPair(f.cert(name), f.key(name))
	if err != nil {
		return pair, fmt.Errorf("load %s: %w", f.cert(name), err)
	}
	return pair, nil
}

// sign writes a new key, and then its certificate. Without an authority that signs itself.
func (f Folder) sign(name string, template *x509.Certificate, authority *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	parent, signer := template, crypto.PrivateKey(key)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	template.NotBefore = time.Now().Add(-time.Hour) // a laptop's clock gets set back
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return fmt.Errorf("sign the certificate %s: %w", name, err)
	}
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	certPEM, certErr := cert.EncodeCertificates(&x509.Certificate{Raw: signed})
	if err := errors.Join(keyErr, certErr); err != nil {
		return err
	}
	write := os.WriteFile
	if authority == nil { // the others are made anew after a crash
		write = func(path string, data []byte, mode fs.FileMode) error { return renameio.WriteFile(path, data, mode) }
	}
	if err := write(f.key(name), keyPEM, 0o600); err != nil {
		return err
	}
	return write(f.cert(name), certPEM, 0o600)
}

// writeKubeconfig embeds the credentials, so the file can be copied.
func (f Folder) writeKubeconfig(path, cluster, server, user string) error {
	ca, caErr := os.ReadFile(f.cert(clusterCA))
	certificate, certErr := os.ReadFile(f.cert(user))
	key, keyErr := os.ReadFile(f.key(user))
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return err
	}
	return clientcmd.WriteToFile(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{cluster: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*kubeconfig.AuthInfo{cluster: {ClientCertificateData: certificate, ClientKeyData: key}},
		Contexts:       map[string]*kubeconfig.Context{cluster: {Cluster: cluster, AuthInfo: cluster}},
		CurrentContext: cluster,
	}, path)
}
