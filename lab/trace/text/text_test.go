package text

import (
	"strings"
	"testing"
	"time"

	"crib/lab/trace"
)

func TestFoldingAndEscaping(t *testing.T) {
	scope := trace.Scope{Call: 7, Method: "Exec", Caller: "kubelet", PodName: "web-5d8f7c9b6d-x2k4q", ContainerName: "main"}
	data := trace.Event{Kind: trace.Frame, To: trace.Client, Scope: scope, Frame: &trace.FrameInfo{Type: "data", Transport: "spdy", Stream: "stdout", StreamID: 3, Size: 1024}}
	poll := trace.Event{Kind: trace.Call, Polling: true, Scope: trace.Scope{Method: "ListContainers"}}
	events := []trace.Event{
		poll,
		{Kind: trace.Call, From: trace.Client, Scope: scope, Text: "\x1b[2J\u009b\u202e\n"},
		data, poll, data,
		{Kind: trace.Reply, To: trace.Client, Scope: scope, Code: "NotFound", TookMS: 2500, Text: "gone"},
	}
	for i := range events {
		events[i].Time = time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	}
	var out strings.Builder
	p := Printer{Out: &out}
	if p.Print(events) != nil || p.Flush() != nil {
		t.Fatal("a write failed")
	}
	want := `03:04:05.000    #7 kubelet    -> Exec               web-5d8f7…x2k4q/main \u001b[2J\u009b\u202e\u000a
03:04:05.000    #7            <- data stdout        web-5d8f7…x2k4q/main stream 3, 2.0 KiB, 2 frames
03:04:05.000    #7            <- Exec               web-5d8f7…x2k4q/main NotFound in 2.5 s  gone
03:04:05.000                   · polled 2 times                          ListContainers 2
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}
