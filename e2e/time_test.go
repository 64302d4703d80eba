//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

var idleFor = flag.Duration("idle-for", 3*time.Minute, "how much of the node's time an idle cluster goes through")

func TestFastForwardAnIdleCluster(t *testing.T) {
	s := newSandbox(t)
	s.clusterUp("--time", "fast")
	s.kubectl("run", "web", "--image", "crib.internal/host", "--", "sleep", "30d").ok()
	s.awaitReady("web")
	leases := s.kubectl("get", "lease", "--namespace", "kube-node-lease", "--watch", "--output", "json")
	leases.stdout.await(t, "renewTime")
	before := s.kubectl("get", "node", "--output", "jsonpath={.items[0].status.conditions[*].lastTransitionTime}").ok()

	readLog := func() string {
		return string(must(os.ReadFile(filepath.Join(s.status().DataDir, "kube/logs/kubelet.log")))(t))
	}
	logged := len(readLog())

	p := s.crib("node", "fast-forward", idleFor.String())
	p.codeWithin(*idleFor + testTimeout)
	t.Log("time:", p.ok())

	equal(t, "the node's transitions", s.kubectl("get", "node", "--output", "jsonpath={.items[0].status.conditions[*].lastTransitionTime}").ok(), before)
	var web corev1.Pod
	check(t, json.Unmarshal([]byte(s.kubectl("get", "pod", "web", "--output", "json").ok()), &web))
	equal(t, "the pod is ready, and its restarts", fmt.Sprint(web.Status.ContainerStatuses[0].Ready, web.Status.ContainerStatuses[0].RestartCount), "true 0")
	var status struct{ Components []struct{ Exits int } }
	check(t, json.Unmarshal([]byte(s.crib("kube", "status", "-o", "json").ok()), &status))
	equal(t, "the components' deaths", fmt.Sprint(status.Components), "[{0} {0} {0} {0} {0} {0}]")
	contains(t, s.crib("trace", "--no-follow", "--since", "1m").ok(), "time has jumped by", "the fast-forward has ended")

	equal(t, "the kubelet's trouble with its lease", regexp.MustCompile(`(?i).*failed to \w+ lease.*`).FindString(readLog()[logged:]), "")
	// The API server ends a watch within the hour, so this covers only the start of a long run.
	var renewals []time.Time
	for all := json.NewDecoder(strings.NewReader(leases.stdout.String())); ; {
		var lease coordination.Lease
		if all.Decode(&lease) != nil {
			break
		}
		if renewals = append(renewals, lease.Spec.RenewTime.Time); len(renewals) > 1 && lease.Spec.RenewTime.Sub(renewals[len(renewals)-2]) > 15*time.Second {
			t.Errorf("the lease was renewed late: %v", renewals[len(renewals)-2:])
		}
	}
	if len(renewals) < 12 {
		t.Errorf("the lease was renewed only at %v", renewals)
	}
}

func TestTheClockNeverGoesBack(t *testing.T) {
	s := up(t)
	s.crib("node", "fast-forward", "1m").fails(1, "time is real here", "--time fast")
	s.crib("node", "fast-forward", "0s").fails(2, "is not a step")
	s.crib("node", "fast-forward", "1000h").fails(2, "by up to 720h")
	s.crib("kubelet", "--time", "fsat").fails(2, "fast")
	s.kubeletOn("--time", "fast", "--wrap", "env").fails(1, "under --wrap cannot take the node's clock")
	kubelet := s.kubeletOn("--time", "fast")
	kubelet.stderr.await(t, "Started kubelet")
	kubelet.interrupt()
	s.kubeletOn("--wrap", "env").fails(1, "cannot take the node's clock", "no --wrap")

	since := time.Now()
	nappers := []string{s.start(containerConfig("sleep 600")), s.start(containerConfig("exec workload nap"))}
	s.crib("restart").ok()
	s.crib("node", "fast-forward", "1h").ok()
	for _, id := range nappers {
		status := s.containerStatus(id)
		if slept := time.Duration(status.GetFinishedAt() - status.GetStartedAt()); slept < 10*time.Minute || slept > 10*time.Minute+testTimeout || status.GetExitCode() != 0 {
			t.Errorf("a sleep of 10m has taken %v: %v", slept, status)
		}
	}
	wantLater := func(after string) {
		t.Helper()
		at := time.Unix(0, s.podStatus(s.runPod(podConfig())).GetCreatedAt())
		if at.Before(since.Add(time.Hour)) || time.Until(at) > time.Hour+time.Minute {
			t.Errorf("after %s, the clock is %v ahead", after, time.Until(at))
		}
	}
	wantLater("the fast-forward")
	s.crib("node", "reboot", "--power-cut").ok()
	wantLater("a power cut")
	s.crib("down").ok()
	s.up()
	wantLater("a new start")
	contains(t, s.crib("status").ok(), "ahead of the real time")
}

func TestFastTimeInventsNothing(t *testing.T) {
	const (
		top     = "version: 1\ncluster: false\ntime: fast\nsteps:\n"
		apply   = "  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: crib.internal/host, %s}]}}\n"
		running = "  - expect: {object: pod/web, that: '.status.containerStatuses[0] | .state.running and .restartCount == 0', within: 30s, for: 40s}\n"
		// This waits in pselect(2), which no jump can end.
		ponder = "read -t %s <> <(:)"
	)
	newSandbox(t).checkEndings(0, top, []ending{
		// A probe that takes a part of its timeout does not time out.
		{fmt.Sprintf(apply, `command: [sleep, 1d], livenessProbe: {failureThreshold: 1, timeoutSeconds: 3, exec: {command: [bash, -c, '`+
			fmt.Sprintf(ponder, "0.3")+`; sleep 1']}}`) + running, "pass", 0, ""},
		{fmt.Sprintf(apply, `command: [sh, -c, 'mkdir /tmp/cgi-bin; printf "#!/bin/bash\n`+fmt.Sprintf(ponder, "0.3")+`; echo; echo" >/tmp/cgi-bin/ok; `+
			`chmod +x /tmp/cgi-bin/ok; exec busybox httpd -f -h /tmp'], `+
			`livenessProbe: {initialDelaySeconds: 5, failureThreshold: 1, timeoutSeconds: 3, httpGet: {port: 80, path: /cgi-bin/ok}}`) + running, "pass", 0, ""},
		// A grace period lasts while the container is at work.
		{fmt.Sprintf(apply, `command: [bash, -c, 'trap "`+fmt.Sprintf(ponder, "4")+`; sleep 10; exit 7" TERM; sleep 1d & wait']`) + running +
			"  - run: rm $MANIFESTS/web.yaml\n  - expect: {trace: 'any(.action == \"exited\" and .exitCode == 7)'}\n", "pass", 0, ""},
		// A fault's delay, a reboot's time down, and the judge are on the clock.
		{"  - fault: {method: RunPodSandbox, delay: 100s, times: 1}\n" + applyWeb +
			"  - expect: {object: pod/web, that: '.status.phase == \"Pending\"', for: 90s}\n" + running +
			"  - {do: power-cut, down-for: 10m}\n" + waitForWeb + "  - expect: {trace: 'map(.jumpedMs // 0) | add > 600000'}\n", "pass", 0, ""},
	}, "--parallel", "2")
}

func TestAFastForwardIsAStep(t *testing.T) {
	s := newSandbox(t)
	const steps = "  - {do: fast-forward, by: %s}\n  - run: crib node fast-forward %[1]s\n  - expect: {trace: 'any(.action == \"time-jumped\") == %t', within: 5s}\n"
	s.cribTest(0, s.write("fast.yaml", loneKubelet+fmt.Sprintf(steps, "30s", true)))
	s.cribTest(0, "--time", "real", s.write("real.yaml", loneKubelet+fmt.Sprintf(steps, "2s", false)))
}

// Under strace -f, no other process may trace, as on a host that forbids it. newuidmap would fail, so PATH has none.
func TestWithoutPtraceTimeIsReal(t *testing.T) {
	s := newSandbox(t)
	follow := []string{"-f", "--seccomp-bpf", "-e", "trace=none", "-o", "/dev/null", "env", "PATH=" + binDir + ":" + binDir + "/kube"}
	traced := func(args ...string) *process {
		return start(t, s.command("strace", slices.Concat(follow, []string{"crib"}, args)...))
	}
	contains(t, traced("doctor").ok(), "warning  time", "needs ptrace(2)")
	file := s.write("s.yaml", loneKubelet+expectTrue)
	p := traced("test", "--time", "fast", file)
	equal(t, "the exit code in fast time", p.code(), 125)
	contains(t, p.stdout.String(), "needs ptrace(2)")

	s.write("then-real", "crib kubelet --time fast; exec crib kubelet")
	p = start(t, s.command("strace", append(follow, "/bin/sh", "then-real")...))
	p.stderr.await(t, "needs ptrace(2)")
	p.stderr.await(t, "Started kubelet")
}
