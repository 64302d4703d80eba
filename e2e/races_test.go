//go:build e2e

package e2e

import (
	"os"
	"testing"
)

// Each expect on the trace says that the change came between a call and its reply.
const racesInACluster = `version: 1
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - fault: {method: CreateContainer, do: recreate, times: 1}
  - fault: {method: patch pods/status, pod: web, error: Aborted, times: 1}
  - fault: {name: lost, method: '* pods/status', error: DeadlineExceeded, after: true, times: 1}
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          terminationGracePeriodSeconds: 1
          volumes: [{name: settings, configMap: {name: settings}}]
          containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: settings, mountPath: /s}]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - expect: {trace: 'map(select(.action == "recreate" or .method == "CreateContainer" and .kind == "reply").kind)[:2] == ["node", "reply"]'}
  - name: the call has waited until the new pod ran, or else for 3 s
    expect:
      trace: |
        first(.[] | select(.kind == "fault" and .rule == 1).call) as $held
        | first(.[] | select(.action == "started" or .call == $held and .kind == "reply"))
        | .action == "started" or .tookMs >= 3000
  - expect: {trace: 'map(select(.action == "added" and .podName == "web")) | length == 2'}
  - expect: {trace: 'map(select(.method == "patch pods/status" and .faulted).code) == ["409", "504"]'}
  - expect: {run: 'grep "Failed to update status.*injected by crib fault 2" "$KUBELET_LOG"'}
  - {do: exit, of: web/main}
  - expect: {object: pod/web, that: '.status.containerStatuses[0] | .ready and .lastState.terminated.exitCode == 137'}
  - {do: edit-config, of: web}
  - expect: {object: configmap/settings, that: '.data | length == 2 and .level == "info"'}
  - name: the proxy takes no certificate but the kubelet's
    run: |
      config=$KUBELET_DIR/../pki/api-proxy.kubeconfig
      ask() { crib shell -- kubectl --request-timeout 20s --server "$(sed -n 's/ *server: //p' "$config")" "$@" get --raw /api/v1/nodes/crib; }
      ask --kubeconfig "$config" && ! ask --kubeconfig "$KUBECONFIG"
  - do: restart-runtime
  - expect: {trace: 'all(.action != "unanswered" or (.method | contains(" ") | not))'}
  - {do: force-delete, of: web}
  - expect: {object: pod/web, that: '. == null', within: 1s}
`

const racesOfStaticPods = loneKubelet + `  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {memory: 64Mi}, requests: {memory: 32Mi}}}]
` + waitForWeb + `  - {do: edit-resources, of: web}
  - {do: edit-image, of: 'w*/main'}
  - expect:
      object: pod/web
      that: '.spec.containers[0] | [.image, .resources.limits.memory, .resources.requests.memory] == ["crib.internal/host:latest", "65Mi", "33Mi"]'
      within: 1s
  - expect: {run: 'crib node do exit --of web/other 2>&1 | grep "nothing to change"'}
  - {do: recreate, of: web}
  - expect: {run: 'test -e "$MANIFESTS"/web.yaml', within: 1s}
  - {do: delete, of: web}
  - expect: {object: pod/web, that: '. == null', within: 1s}
`

func TestRacesAndFaultsOfRequests(t *testing.T) {
	s := newSandbox(t)
	s.write("all/cluster.yaml", racesInACluster)
	s.write("all/static.yaml", racesOfStaticPods)
	s.cribTest(0, "all", "--parallel", "2")

	s.cribTest(125, s.write("lone.yaml", loneKubelet+"  - fault: {method: get pods, hold: true}\n"+expectTrue)).
		fails(125, "lone.yaml:4", "no API server")
	s.up()
	s.crib("fault", "add", "patch pod/status", "--hold").fails(2, "did you mean patch pods/status?")
	s.crib("fault", "add", "patch pods/status", "--hold").fails(1, "crib kube up --trace-api")
}

func TestStepsAllowForASearchsUpsets(t *testing.T) {
	s := newSandbox(t)
	const pod = `  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]}}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].ready', within: 3s}
invariants: all
`
	const deletion = "  - fault: {method: CreateContainer, delay: 500ms, do: delete, times: 1}\n"
	s.write("all/deleted.yaml", loneKubelet+deletion+"    upset: true\n"+pod)
	s.write("all/slow.yaml", loneKubelet+"  - {fault: {method: StartContainer, hold: true, after: true, times: 1}, upset: true}\n"+pod+
		"kubelet: {runtimeRequestTimeout: 6s, syncFrequency: 1s}\n")
	s.cribTest(0, "all", "--parallel", "2", "--time", "fast")

	// A rule of the scenario's own excuses nothing.
	s.cribTest(1, s.write("own.yaml", loneKubelet+deletion+pod), "--time", "fast", "--report", "bug.md")
	inOrder(t, string(must(os.ReadFile(s.dir+"/bug.md"))(t)), `### What happened\?\n\n    own.yaml:6: `, "\n    version: 1\n", "whether containerd confirms")
}
