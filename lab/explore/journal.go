package explore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/lab/invariant"
	"crib/lab/scenario"
)

const journalVersion = 1

// Missed is the verdict of a trial in which the kubelet never made the call that an upset waited for, or a race had
// nothing to change there.
const Missed scenario.Verdict = "missed"

// Trial is a line of the journal. Fields may be added, but never changed.
type Trial struct {
	Version int              `json:"version"`
	Search  string           `json:"search"`            // a digest of the scenario, the invariants and what is tested
	Kubelet string           `json:"kubelet,omitempty"` // the full version; older journals lack it
	Upsets  []Upset          `json:"upsets"`
	Verdict scenario.Verdict `json:"verdict"`
	Cause   string           `json:"cause,omitempty"`
	Reason  string           `json:"reason,omitempty"`
	Step    string           `json:"step,omitempty"` // at which a trial with no verdict has stopped
	// Next has the points that follow a single upset, at which a pair can have its second.
	Next []Moment `json:"next,omitempty"`
	// DataRaces are what a kubelet built with -race has reported, whatever the verdict.
	DataRaces []invariant.DataRace `json:"dataRaces,omitempty"`
}

func (t Trial) String() string { return cmp.Or(describe(t.Upsets), "no upset") }

// Why says why the trial did not pass.
func (t Trial) Why() string { return strings.TrimPrefix(t.Step+": "+t.Reason, ": ") }

func describe(upsets []Upset) string {
	var parts []string
	for _, upset := range upsets {
		parts = append(parts, upset.String())
	}
	return strings.Join(parts, ", then ")
}

// journal has the trials that are done. Each shard appends to a file of its own and reads all of them,
// so results are merged by copying folders together.
type journal struct {
	file    *os.File
	digests []string // of this search; see Options.digests
	kubelet string
	trials  []Trial
	index   map[string]int    // into trials, by what describe returns
	reports map[string]string // of each data race, by its How
}

func openJournal(dir string, shard Shard, digests []string, kubelet string) (_ *journal, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	j := &journal{digests: digests, kubelet: kubelet, index: map[string]int{}, reports: map[string]string{}}
	own := filepath.Join(dir, fmt.Sprintf("trials-%d-of-%d.jsonl", shard.Index, shard.Count))
	j.file, err = os.OpenFile(own, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			j.file.Close()
		}
	}()
	if unix.Flock(int(j.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil, fmt.Errorf("another search is writing %s; wait for it, or give another --out", own)
	}
	names, _ := fs.Glob(os.DirFS(dir), "trials-*.jsonl") // the pattern is valid
	for _, name := range names {
		if err := j.read(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *journal) read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1] // drop a last line that a crash cut short; its trial runs again
	number := 0
	for line := range bytes.Lines(text) {
		number++
		var trial Trial
		err := json.Unmarshal(line, &trial)
		switch {
		case trial.Version > journalVersion:
			return fmt.Errorf("%s is from a newer crib; upgrade, or give another --out", path)
		case err != nil:
			return fmt.Errorf("%s: line %d: %w; delete that line, or give another --out", path, number, err)
		case !slices.Contains(j.digests, trial.Search), trial.Kubelet != "" && trial.Kubelet != j.kubelet:
			return fmt.Errorf("%s has the trials of another scenario, kubelet or set of invariants, "+
				"or of other images, manifests or another runtime; give another --out", path)
		}
		j.note(trial)
	}
	if path == j.file.Name() {
		return j.file.Truncate(int64(len(text)))
	}
	return nil
}

// note adds a trial in memory. Of several with the same upsets it keeps the first that has a verdict, or else the
// last.
func (j *journal) note(trial Trial) {
	for _, race := range trial.DataRaces {
		j.reports[race.How] = cmp.Or(j.reports[race.How], race.Report)
	}
	key := describe(trial.Upsets)
	switch i, isKnown := j.index[key]; {
	case !isKnown:
		j.trials, j.index[key] = append(j.trials, trial), len(j.trials)
	case j.trials[i].Verdict == scenario.None:
		j.trials[i] = trial
	}
}

func (j *journal) has(upsets []Upset) bool {
	_, isKnown := j.index[describe(upsets)]
	return isKnown
}

// hasVerdict reports whether a trial need not run again. One without a verdict must, since the host may have been at
// fault.
func (j *journal) hasVerdict(upsets []Upset) bool {
	i, isKnown := j.index[describe(upsets)]
	return isKnown && j.trials[i].Verdict != scenario.None
}

func (j *journal) add(trial Trial) error {
	trial.Version, trial.Search, trial.Kubelet = journalVersion, j.digests[0], j.kubelet
	trial.DataRaces = slices.Clone(trial.DataRaces)
	for i, race := range trial.DataRaces {
		if j.reports[race.How] != "" { // which is long, and would be in many lines
			trial.DataRaces[i].Report = ""
		}
	}
	j.note(trial)
	return json.NewEncoder(j.file).Encode(trial)
}
