package machine

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"crib/internal/cause"
)

// shutdownConfig is the part of KubeletConfiguration that says how long a shutdown may take.
type shutdownConfig struct {
	Period     metav1.Duration `json:"shutdownGracePeriod"`
	ByPriority []struct {
		Seconds int64 `json:"shutdownGracePeriodSeconds"`
	} `json:"shutdownGracePeriodByPodPriority"`
}

// shutdownGracePeriod returns the time that the kubelet wants for all its pods, which is zero by default.
func (m *machine) shutdownGracePeriod() (time.Duration, error) {
	kubelet := m.invocation.Load()
	if kubelet == nil {
		return 0, cause.WrongState.Errorf("no kubelet is running, so none could shut down gracefully")
	}
	var config shutdownConfig
	for _, path := range kubelet.configFiles() {
		data, err := os.ReadFile(path)
		if err != nil {
			return 0, fmt.Errorf("read the kubelet's settings: %w", err)
		}
		if err := yaml.Unmarshal(data, &config); err != nil {
			return 0, fmt.Errorf("read the kubelet's settings in %s: %w", path, err)
		}
	}
	var sum time.Duration
	for _, period := range config.ByPriority {
		sum += time.Duration(period.Seconds) * time.Second
	}
	return cmp.Or(sum, config.Period.Duration), nil
}

// configFiles lists the kubelet's configuration file, and then the drop-ins that override it.
func (i invocation) configFiles() (files []string) {
	if path := i.pathFlag("--config"); path != "" {
		files = append(files, path)
	}
	_ = filepath.WalkDir(i.pathFlag("--config-dir"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) == ".conf" {
			files = append(files, path)
		}
		return err // as when there is no such flag
	})
	return files
}
