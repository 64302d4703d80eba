package races

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"crib/lab/folder"
	"crib/lab/objects"
)

func isStatic(pod *core.Pod) bool { return pod.Annotations["kubernetes.io/config.source"] == "file" }

// manifest is a static pod's file.
type manifest struct {
	path string
	text []byte
}

// manifest looks only in crib's own folder. The files in one from --manifests are the user's to keep.
func (t target) manifest() (manifest, error) {
	dir := folder.Of(t.Info.Layout).Manifests()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return manifest{}, err
	}
	for _, entry := range entries {
		m := manifest{path: filepath.Join(dir, entry.Name())}
		m.text, _ = os.ReadFile(m.path) // the kubelet has no pod from a file that it cannot read either
		var h objects.Header
		if strings.HasPrefix(entry.Name(), ".") || yaml.Unmarshal(m.text, &h) != nil {
			continue
		}
		if h.Metadata.Name+"-"+t.Name() == t.pod.Name && cmp.Or(h.Metadata.Namespace, "default") == t.pod.Namespace {
			return m, nil
		}
	}
	return manifest{}, nothing("pod %s has no file in %s", t.pod.Name, dir)
}

// write goes by way of a hidden file, which the kubelet ignores, so that it never sees half of one.
func (m manifest) write() error {
	hidden := filepath.Join(filepath.Dir(m.path), ".next")
	if err := os.WriteFile(hidden, m.text, 0o600); err != nil {
		return err
	}
	return os.Rename(hidden, m.path)
}
