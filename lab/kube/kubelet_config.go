package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	documents "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"crib/internal/usertext"
	"crib/lab/kube/services"
)

const (
	kubeletRoot       = "/var/lib/kubelet"
	kubeletPort       = 10250
	kubeletHealthPort = 10248
	volumePlugins     = kubeletRoot + "/volumeplugins" // the default, under /usr, is not the user's
)

// kubeletConfig is the part of KubeletConfiguration that crib sets.
type kubeletConfig struct {
	APIVersion               string          `json:"apiVersion"`
	Kind                     string          `json:"kind"`
	ContainerRuntimeEndpoint string          `json:"containerRuntimeEndpoint"`
	FeatureGates             map[string]bool `json:"featureGates,omitempty"`
	StaticPodPath            string          `json:"staticPodPath"`
	FileCheckFrequency       string          `json:"fileCheckFrequency"`
	PodLogsDir               string          `json:"podLogsDir"`
	VolumePluginDir          string          `json:"volumePluginDir"`

	CgroupsPerQOS          bool     `json:"cgroupsPerQOS"`
	EnforceNodeAllocatable []string `json:"enforceNodeAllocatable"`
	FailCgroupV1           bool     `json:"failCgroupV1"`
	FailSwapOn             bool     `json:"failSwapOn"`

	ImageGCHighThresholdPercent int `json:"imageGCHighThresholdPercent"`
	EvictionHard                struct {
		NodeFS  string `json:"nodefs.available"`
		ImageFS string `json:"imagefs.available"`
	} `json:"evictionHard"`

	ResolvConf    string   `json:"resolvConf"`
	ClusterDNS    []string `json:"clusterDNS,omitempty"`
	ClusterDomain string   `json:"clusterDomain,omitempty"`

	Port              uint16 `json:"port"`
	TLSCertFile       string `json:"tlsCertFile"`
	TLSPrivateKeyFile string `json:"tlsPrivateKeyFile"`
	Authentication    struct {
		Anonymous toggle `json:"anonymous"`
		Webhook   toggle `json:"webhook"`
		X509      struct {
			ClientCAFile string `json:"clientCAFile,omitempty"`
		} `json:"x509"`
	} `json:"authentication"`
	Authorization struct {
		Mode string `json:"mode"`
	} `json:"authorization"`
}

type toggle struct {
	Enabled bool `json:"enabled"`
}

func (k Kubelet) generated() kubeletConfig {
	f := FolderOf(k.Node.Layout)
	c := kubeletConfig{
		APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration",
		ContainerRuntimeEndpoint: k.Node.Layout.Endpoint(),
		StaticPodPath:            cmp.Or(k.Manifests, f.Manifests()),
		FileCheckFrequency:       "5s",
		PodLogsDir:               f.path("pod-logs"), // where the user's shell sees it, for "crictl logs"
		VolumePluginDir:          volumePlugins,
		CgroupsPerQOS:            k.Node.Cgroup.Exists(),
		EnforceNodeAllocatable:   []string{},
		ResolvConf:               f.path("resolv.conf"),
		Port:                     cmp.Or(k.public.Port(), kubeletPort),
		TLSCertFile:              f.cert(kubeletServing), TLSPrivateKeyFile: f.key(kubeletServing),
	}
	if v := k.Program.Version; v.Minor < 37 { // a build that does not say has 0
		c.FeatureGates = map[string]bool{"KubeletInUserNamespace": true}
	}
	if c.CgroupsPerQOS {
		c.EnforceNodeAllocatable = []string{"pods"}
	}
	// The disk is the user's, and a nearly full one must not cost them images and pods.
	c.ImageGCHighThresholdPercent, c.EvictionHard.NodeFS, c.EvictionHard.ImageFS = 100, "0%", "0%"

	// Pods can reach the kubelet's port, so it takes a certificate even without an API server.
	c.Authentication.X509.ClientCAFile, c.Authorization.Mode = f.cert(clusterCA), "AlwaysAllow"
	if k.kubeconfig != "" {
		c.Authentication.Webhook.Enabled, c.Authorization.Mode = true, "Webhook"
		c.ClusterDomain = services.Domain
	}
	if k.public.IsValid() {
		c.Authentication.X509.ClientCAFile = f.cert(joinedCA)
	} else if k.kubeconfig != "" {
		c.ClusterDNS = []string{k.Node.Addresses.Node.String()}
	}
	return c
}

// Config returns the kubelet's configuration file, with the user's patch merged in.
func (k Kubelet) Config() ([]byte, error) {
	config, err := json.Marshal(k.generated())
	if err != nil {
		return nil, err
	}
	if k.ConfigPatch != "" {
		if config, err = applyPatch(config, k.ConfigPatch); err != nil {
			return nil, fmt.Errorf("--config-patch %s: %w", k.ConfigPatch, err)
		}
	}
	return yaml.JSONToYAML(config)
}

// applyPatch merges each document of a YAML or JSON file, by the rules of RFC 7386.
func applyPatch(config []byte, path string) ([]byte, error) {
	text, err := usertext.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for reader := documents.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return config, nil
		} else if err != nil {
			return nil, err
		}
		patch, err := yaml.YAMLToJSONStrict(document)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w (look for tabs, no-break spaces or a Markdown fence)", err)
		case string(patch) == "null": // only comments
		case patch[0] != '{':
			return nil, errors.New(`it must hold settings such as "maxPods: 20", with a space after each colon`)
		default:
			if config, err = jsonpatch.MergePatch(config, patch); err != nil {
				return nil, err
			}
		}
	}
}
