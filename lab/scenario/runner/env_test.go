package runner

import (
	"os/exec"
	"testing"
)

func TestTheUsersOwnGoSettingsCount(t *testing.T) {
	job := Job{Crowded: true, Env: []string{"GOGC=50"}}
	for _, test := range []struct {
		who  string
		env  []string
		want string
	}{
		{"a worker among many", job.workerEnv(), "50 1\n"},
		{"a component, of which the kubelet must keep its threads", job.componentEnv(), "50\n"},
		{"the same, by default", Job{Crowded: true}.componentEnv(), "300\n"},
	} {
		echo := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo $GOGC $GOMAXPROCS")
		echo.Env = test.env
		if got, err := echo.Output(); err != nil || string(got) != test.want {
			t.Errorf("%s: got %q, %v", test.who, got, err)
		}
	}
}
