package cri

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"testing"
	"testing/quick"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

// model makes random calls, and keeps what their outcome must be. There are only two
// pod names and two container names, so that calls often meet the same object.
type model struct {
	*fixture
	pods       map[string]*modelPod       // by name
	containers map[string]*modelContainer // by pod name and name
}

type modelPod struct {
	id    string
	state cri.PodSandboxState
}

type modelContainer struct {
	id, podID string
	state     cri.ContainerState
	exitCode  int32
}

func (c *modelContainer) exit(code int32) {
	if c.state == stateRunning {
		c.state, c.exitCode = stateExited, code
	}
}

func TestRandomCallsMatchTheModel(t *testing.T) {
	matches := func(seed int64) bool {
		return t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{newFixture(t), map[string]*modelPod{}, map[string]*modelContainer{}}
			random := rand.New(rand.NewSource(seed))
			for range 100 {
				m.step(random)
				m.check()
			}
		})
	}
	if err := quick.Check(matches, &quick.Config{MaxCount: 20, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

// actions lists some twice or more, so that pods fill up faster than they are removed.
var actions = []string{
	"run pod", "run pod", "run pod", "stop pod", "remove pod", "remove pod",
	"create", "create", "create", "create", "create", "create", "start", "start", "start", "start", "start",
	"exit", "exit", "exit", "stop", "remove", "restart server", "restart server", "crash node",
}

func (m *model) step(random *rand.Rand) {
	t := m.t
	action := actions[random.Intn(len(actions))]
	podName, name := fmt.Sprint("pod", random.Intn(2)), fmt.Sprint("app", random.Intn(2))
	key := podName + "/" + name
	t.Log(action, key)

	// What does not exist is called by an id that nothing has.
	p, podExists := m.pods[podName]
	if !podExists {
		p = &modelPod{id: "unknown"}
	}
	c, exists := m.containers[key]
	if !exists {
		c = &modelContainer{id: "unknown"}
	}

	var want cause.Kind
	switch action {
	case "run pod":
		id, err := m.tryRunPod(podConfig(podName))
		if podExists {
			want = cause.Exists
		} else {
			m.pods[podName] = &modelPod{id, ready}
		}
		wantKind(t, err, want)
	case "stop pod":
		ok(t, m.stopSandbox(p.id))
		m.podEnds(p, killed)
	case "remove pod":
		ok(t, m.removeSandbox(p.id))
		delete(m.pods, podName)
		maps.DeleteFunc(m.containers, func(_ string, c *modelContainer) bool { return c.podID == p.id })
	case "create":
		id, err := m.tryCreate(p.id, containerConfig(name))
		switch {
		case !podExists:
			want = cause.NotFound
		case exists:
			want = cause.Exists
		case p.state != ready:
			want = cause.WrongState
		default:
			m.containers[key] = &modelContainer{id: id, podID: p.id, state: stateCreated}
		}
		wantKind(t, err, want)
	case "start":
		switch {
		case !exists:
			want = cause.NotFound
		case c.state != stateCreated:
			want = cause.WrongState
		case p.state != ready:
			want, c.state, c.exitCode = cause.WrongState, stateExited, exitCodeStartError
		default:
			c.state = stateRunning
		}
		wantKind(t, m.start(c.id), want)
	case "exit":
		if c.state == stateRunning {
			events := m.subscribe()
			m.fake.exit(c.id, 3)
			events.want(c.id, stopped)
			c.exit(3)
		}
	case "stop":
		ok(t, m.stop(c.id))
		c.exit(killed)
	case "remove":
		ok(t, m.remove(c.id))
		delete(m.containers, key)
	case "restart server":
		m.restartServer()
	case "crash node":
		m.crashNode()
		for _, p := range m.pods {
			m.podEnds(p, exitCodeUnknown)
		}
	}
}

func (m *model) podEnds(p *modelPod, exitCode int32) {
	p.state = notReady
	for _, c := range m.containers {
		if c.podID == p.id {
			c.exit(exitCode)
		}
	}
}

func (m *model) check() {
	var ids []string
	for name, p := range m.pods {
		ids = append(ids, p.id)
		status := m.podStatus(p.id)
		equal(m.t, name+" state", status.GetState(), p.state)
		equal(m.t, name+" has its metadata", proto.Equal(status.GetMetadata(), podConfig(name).GetMetadata()), true)
	}
	for key, c := range m.containers {
		ids = append(ids, c.id)
		status := m.status(c.id)
		equal(m.t, key+" state", status.GetState(), c.state)
		equal(m.t, key+" exit code", status.GetExitCode(), c.exitCode)
	}
	equal(m.t, "listed", m.listed(), sorted(ids))
	equal(m.t, "on disk", m.onDisk(), sorted(ids))
	for _, id := range m.fake.ids() {
		equal(m.t, "the node's "+id+" is listed", slices.Contains(ids, id), true)
	}
}
