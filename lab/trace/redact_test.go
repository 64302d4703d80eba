package trace

import (
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

func TestCSISecretsStayOut(t *testing.T) {
	const tokens = `{"vault": {"token": "hush-token", "expirationTimestamp": "2030-01-01T00:00:00Z"}}`
	mount := &csi.VolumeCapability_MountVolume{MountFlags: []string{"password=hush-flag"}}
	for _, request := range []*csi.NodePublishVolumeRequest{
		{Secrets: map[string]string{"key": "hush-secret"}, VolumeContext: map[string]string{podTokens: tokens}},
		{Secrets: map[string]string{"key": "hush-secret", podTokens: tokens}},
	} {
		request.VolumeId, request.VolumeCapability = "data", &csi.VolumeCapability{AccessType: &csi.VolumeCapability_Mount{Mount: mount}}
		call := describe(entry{Event{}, request, SecretsOf(request)}, false)
		reply := describe(entry{Event{Text: "bad hush-secret, hush-token and password=hush-flag"}, nil, SecretsOf(request)}, false)
		if all := string(call.Message) + call.Text + reply.Text; strings.Contains(all, "hush") || !strings.Contains(all, "volume data") {
			t.Error(all)
		}
	}
}
