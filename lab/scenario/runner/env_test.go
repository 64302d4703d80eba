package runner

import (
	"os"
	"os/exec"
	"testing"
)

func TestTheUsersOwnGoSettingsCount(t *testing.T) {
	for _, name := range []string{"GOGC", "GOMAXPROCS"} {
		t.Setenv(name, "") // so that it is put back
		os.Unsetenv(name)
	}
	byDefault := Job{Crowded: true}.componentEnv()
	t.Setenv("GOGC", "50")
	job := Job{Crowded: true}
	job.Added = job.workerSettings()
	ofWorker := append(os.Environ(), job.Added...)
	t.Setenv("GOMAXPROCS", "1") // as in that worker
	for _, test := range []struct {
		who  string
		env  []string
		want string
	}{
		{"a worker among many", ofWorker, "50 1\n"},
		{"a component, of which the kubelet must keep its threads", job.componentEnv(), "50\n"},
		{"the same, by default", byDefault, "300\n"},
	} {
		echo := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo $GOGC $GOMAXPROCS")
		echo.Env = test.env
		if got, err := echo.Output(); err != nil || string(got) != test.want {
			t.Errorf("%s: got %q, %v", test.who, got, err)
		}
	}
}
