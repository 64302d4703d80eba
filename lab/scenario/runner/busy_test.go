package runner

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestBusyMeter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		m, began := &busyMeter{proc: t.TempDir()}, time.Now()
		total := threadTimes{ran: time.Hour} // from before the first sample
		for _, second := range []threadTimes{
			{}, {ran: 50 * ms}, // idle
			{ran: 900 * ms}, {ran: 150 * ms, waited: 800 * ms}, // a slow CPU, and a loaded one
			{ran: 50 * ms, waited: 3000 * ms}, // idle on a loaded one
		} {
			total.ran, total.waited = total.ran+second.ran, total.waited+second.waited
			m.note(time.Now(), map[string]threadTimes{"1": total})
			time.Sleep(time.Second)
		}
		if all, last := m.since(began), m.since(began.Add(2500*ms)); all != 2*time.Second || last != 500*ms {
			t.Errorf("got %v in all, and %v of the last part", all, last)
		}
	})
}

func TestAKernelWithoutSchedstatStillShowsWork(t *testing.T) {
	proc := t.TempDir()
	task := proc + "/1/task/1"
	err := errors.Join(os.MkdirAll(task, 0o700), os.Symlink("/proc/self/ns", proc+"/1/ns"),
		os.WriteFile(task+"/stat", []byte("1 (a) b) R 0 1 1 0 -1 0 0 0 0 0 120 30 0 0"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if got := readThreads(proc)[task]; got != (threadTimes{ran: 1500 * time.Millisecond}) {
		t.Errorf("got %+v", got)
	}
}
