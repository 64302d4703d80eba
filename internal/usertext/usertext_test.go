package usertext

import (
	"strings"
	"testing"
)

func TestCheckNameSuggests(t *testing.T) {
	valid := []string{"Attach", "ContainerStats", "Exec", "ExecSync", "PullImage", "RunPodSandbox", "StartContainer", "Status", "StopPodSandbox"}
	for typed, want := range map[string]string{
		"RunPod": "RunPodSandbox", "stoppod": "StopPodSandbox", "pull": "PullImage", "Start": "StartContainer",
		"exec": "Exec", "Atach": "Attach", "Stats": "Status", "PulImage": "PullImage",
	} {
		err := CheckName("method", typed, valid)
		if err == nil || !strings.HasSuffix(err.Error(), "did you mean "+want+"?") {
			t.Errorf("%s: got %v, want the suggestion %s", typed, err, want)
		}
	}
}
