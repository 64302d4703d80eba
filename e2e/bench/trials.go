package main

import (
	"fmt"
	"slices"
	"time"
)

// A trial is a piece of work that yields samples of one or more measures.
type trial struct {
	name     string
	run      func(*turn)
	floor    func(*turn)   // the same work with no runtime, where that makes sense
	owned    bool          // it has to start the runtime, or see its processes
	cribOnly bool          // no other runtime can do it
	once     bool          // it is too slow for several rounds
	timeout  time.Duration // of a turn, if it needs more than most
	measures []measure
}

// A measure is a row of the table.
type measure struct {
	name, title string
	unit        unit
	ratio       float64 // crib should be this many times better than its peer,
	limit       float64 // or else be better than this; zero is no target
}

type unit string

const (
	ms          unit = "ms"
	mebibytes   unit = "MiB"
	percent     unit = "% of a core"
	megabytes   unit = "MB/s"
	gigabits    unit = "Gbit/s"
	times       unit = "times"
	timesMore   unit = "times as many"
	timesFaster unit = "times as fast"
	perHour     unit = "an hour"
)

func (u unit) moreIsBetter() bool {
	return u == megabytes || u == gigabits || u == perHour || u == timesMore || u == timesFaster
}

var trials = []trial{
	{name: "cluster", run: (*turn).cluster, owned: true, measures: []measure{
		{"node-ready", "From nothing to a Ready node", ms, 1, 0},
	}},
	{name: "kubelet", run: (*turn).staticPod, owned: true, measures: []measure{
		{"static-pod", "From nothing to a running static pod", ms, 0, 2000},
	}},
	{name: "power cut", run: (*turn).powerCut, cribOnly: true, measures: []measure{
		{"reboot-start", "From nothing until the kubelet answers", ms, 0, 0},
		{"reboot-cut", "From a power cut until the kubelet answers", ms, 0, 0},
		{"reboot-ratio", "That power cut, against that start", times, 0, 1.5},
	}},
	{name: "scenario", run: (*turn).scenario, cribOnly: true, measures: []measure{
		{"scenario-runner", "An empty scenario, less its cluster's start", ms, 0, 300},
		{"scenario-static", "An empty scenario with `cluster: false`, in all", ms, 0, 1500},
	}},
	{name: "explore", run: (*turn).explore, cribOnly: true, once: true, timeout: 20 * time.Minute, measures: []measure{
		{"explore-baseline", "Runs of the init-container workload, each in a fresh cluster", perHour, 0, 0},
		{"explore-rate", "Trials of it in `crib explore`, with `cluster: false`", perHour, 0, 600},
		{"explore-ratio", "Those trials, against those runs", timesMore, 0, 4},
		{"explore-memory", "Memory of that search, at its peak", mebibytes, 0, 4096},
		{"explore-cluster-rate", "Trials of it in a cluster", perHour, 0, 600},
		{"explore-cluster-ratio", "Those trials, against those runs", timesMore, 0, 4},
		{"explore-cluster-memory", "Memory of that search, at its peak", mebibytes, 0, 4096},
	}},
	{name: "base", run: (*turn).base, cribOnly: true, once: true, timeout: time.Hour, measures: slices.Concat(
		againstBase("search", "Trials of the init-container workload, with `cluster: false`", perHour, 2),
		againstBase("cluster-search", "Trials of it in a cluster", perHour, 3),
		againstBase("first-step", "From `crib test` to the first step, with a cluster", ms, 2),
		againstBase("gallery", "A file of the gallery", ms, 3),
		againstBase("fast-gallery", "That file, in fast time where there is any", ms, 3),
	)},
	{
		name: "large scenarios", run: (*turn).largeScenarios, cribOnly: true, once: true, timeout: 20 * time.Minute,
		measures: slices.Concat(
			costsOf("steps", "`crib test` and its commands, for %d steps", stepCounts),
			costsOf("pods", "`crib test`, for %d pods with `invariants: all`", podCounts),
			atEachSize("report", "The part of that CPU for `--report`, with %d pods", ms, podCounts)),
	},
	{
		name: "large traces", run: (*turn).largeTraces, cribOnly: true, once: true, timeout: 20 * time.Minute,
		measures: slices.Concat(
			costsOf("text", "`crib trace view -o text`, for %d events", eventCounts),
			costsOf("html", "`crib trace view --html`, for %d events", eventCounts),
			atEachSize("page", "Until Chromium shows that page, of %d events", ms, eventCounts),
			costsOf("diff", "`crib trace diff`, for two of about %d events", eventCounts)),
	},
	{
		name: "large searches", run: (*turn).largeSearches, cribOnly: true, once: true, timeout: 20 * time.Minute,
		measures: slices.Concat(
			atEachSize("resume", "Until `crib explore` goes on, after %d trials", ms, trialCounts),
			atEachSize("resume-memory", "Memory of that search, after %d", mebibytes, trialCounts)),
	},
	{name: "fast cluster", run: (*turn).fastCluster, cribOnly: true, measures: []measure{
		{"time-cluster", "The node's time over real time, in a cluster with 10 pods", timesFaster, 0, 20},
	}},
	{name: "fast kubelet", run: (*turn).fastKubelet, cribOnly: true, measures: []measure{
		{"time-kubelet", "The same, for a lone kubelet with 10 pods", timesFaster, 0, 50},
	}},
	{name: "gallery", run: (*turn).fastGallery, cribOnly: true, once: true, timeout: time.Hour, measures: []measure{
		{"time-gallery", "The gallery's ten slowest files, in fast time against real time", timesFaster, 0, 4},
	}},
	{name: "three nodes", run: (*turn).threeNodes, cribOnly: true, measures: []measure{
		{"nodes-start-one", "From nothing until a cluster of one node is up", ms, 0, 0},
		{"nodes-start-three", "The same, of three nodes", ms, 0, 0},
		{"nodes-start-ratio", "Those three, against that one", times, 0, 1.5},
		{"nodes-memory", "PSS of crib, for each added node", mebibytes, 0, 25},
		{"nodes-memory-kubernetes", "PSS of that node's kubelet and kube-proxy", mebibytes, 0, 0},
	}},
	{name: "two nodes", run: (*turn).tcpBetweenNodes, cribOnly: true, measures: []measure{
		{"nodes-tcp-within", "Pod to pod TCP, within a node", gigabits, 0, 0},
		{"nodes-tcp-between", "The same, between two nodes", gigabits, 0, 0},
		{"nodes-tcp-ratio", "Between nodes, against within one", timesFaster, 0, 0.8},
	}},
	{name: "20 nodes", run: (*turn).twentyNodes, cribOnly: true, once: true, timeout: time.Hour, measures: []measure{
		{"nodes-linear-start-3", "Start time for each added node, of 3 nodes", ms, 0, 0},
		{"nodes-linear-start-20", "The same, of 20 nodes", ms, 0, 0},
		{"nodes-linear-start-ratio", "A whole start divided by its nodes, of 20 against 3", times, 0, 0},
		{"nodes-linear-memory-3", "PSS of crib for each added node, of 3 nodes", mebibytes, 0, 25},
		{"nodes-linear-memory-20", "The same, of 20 nodes", mebibytes, 0, 25},
		{"nodes-linear-memory-ratio", "That PSS, of 20 against 3", times, 0, 0},
	}},
	{name: "launch", run: (*turn).launch, floor: (*turn).floorLaunch, owned: true, measures: []measure{
		{"launch", "Launch until the CRI answers", ms, 6, 0},
		{"memory-idle", "PSS of the runtime, idle", mebibytes, 2, 0},
		{"cpu-idle", "CPU of the runtime, idle", percent, 0, 0},
	}},
	{name: "pods", run: (*turn).pods, measures: []measure{
		{"pod-start", "Pod and container start", ms, 6, 0},
		{"pod-remove", "Pod stop and remove", ms, 10, 0},
	}},
	{name: "execsync", run: (*turn).execSync, floor: (*turn).floorExec, measures: []measure{
		{"execsync", "ExecSync of `true`", ms, 2, 0},
	}},
	{name: "streams", run: (*turn).streams, floor: (*turn).floorStreams, measures: onBothTransports(
		measure{"exec", "Streamed exec of `true`", ms, 2, 0},
		measure{"stdout", "Exec stdout", megabytes, 2, 0},
		measure{"stdin", "Exec stdin", megabytes, 1.5, 0},
		measure{"keystroke", "Keystroke echo", ms, 1.25, 0},
		measure{"forward-down", "Port-forward down", megabytes, 1.25, 0},
		measure{"forward-up", "Port-forward up", megabytes, 1.25, 0},
		measure{"forward-connect", "New forwarded connection", ms, 1.25, 0},
	)},
	{name: "log", run: (*turn).log, measures: []measure{
		{"log", "Container log, 100-byte lines", megabytes, 5, 0},
	}},
	{name: "tcp", run: (*turn).tcp, floor: (*turn).floorTCP, owned: true, measures: []measure{
		{"tcp", "Pod to host TCP", gigabits, 1.2, 0},
	}},
	{name: "pull", run: (*turn).pull, measures: []measure{
		{"pull", "Pull and unpack 500 MB in 5 layers", ms, 1.5, 0},
	}},
	{name: "idle kubelet", run: (*turn).idleKubelet, owned: true, once: true, measures: []measure{
		{"cpu-kubelet", "CPU of the runtime under an idle kubelet with 10 pods", percent, 0, 0},
	}},
	{name: "crowd", run: (*turn).manyPods, measures: []measure{
		{"list-30", "ListContainers with 30 pods", ms, 1, 0},
		{"memory-50", "PSS of the runtime with 50 pods", mebibytes, 5, 0},
	}},
	{name: "scale", run: (*turn).scale, once: true, measures: atEachScale(
		measure{"start", "Pod and container start", ms, 0, 0},
		measure{"list", "ListContainers", ms, 0, 0},
		measure{"stats", "ListContainerStats", ms, 0, 0},
	)},
}

func (t trial) runsOn(runtime string) bool {
	if t.cribOnly {
		return runtime == crib
	}
	if runtime == floor {
		return t.floor != nil
	}
	return !t.owned || !isEndpoint(runtime)
}

func onBothTransports(measures ...measure) (both []measure) {
	for _, m := range measures {
		both = append(both,
			measure{m.name + "-" + viaSPDY, m.title + ", SPDY", m.unit, m.ratio, 0},
			measure{m.name + "-" + viaWebSocket, m.title + ", WebSocket", m.unit, 0, 0})
	}
	return both
}

var scales = []int{10, 100, 250}

func scaled(name string, pods int) string { return fmt.Sprintf("scale-%d-%s", pods, name) }

func atEachScale(measures ...measure) (all []measure) {
	for _, m := range measures {
		for _, pods := range scales {
			all = append(all, measure{scaled(m.name, pods), fmt.Sprintf("%s at %d pods", m.title, pods), m.unit, 0, 0})
		}
	}
	return all
}
