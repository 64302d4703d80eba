package main

import (
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// driverCatalog lists the stand-ins for the images of examples/explore/drivers. Each is busybox with the real
// program, if dir has that.
func driverCatalog(dir string, base *layer) (all []standin) {
	for ref, name := range map[string]string{
		"dra-example-driver/dra-example-driver:v0.4.0":  "dra-example-kubeletplugin",
		e2e + "sample-device-plugin:1.8.0":              "sample-device-plugin",
		"sig-storage/hostpathplugin:v1.18.0":            "hostpathplugin",
		"sig-storage/csi-node-driver-registrar:v2.17.0": "csi-node-driver-registrar",
		"sig-storage/csi-provisioner:v6.3.0":            "csi-provisioner",
	} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			program := newLayer().program("bin/"+name, filepath.Join(dir, name))
			all = append(all, standin{[]string{ref}, v1.Config{Entrypoint: []string{name}}, []*layer{base, program}})
		}
	}
	return all
}
