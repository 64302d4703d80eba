package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"crib/lab/explore"
	"crib/lab/scenario"
	"crib/lab/scenario/report"
)

// progressInterval is the shortest time between two lines of progress.
const progressInterval = 10 * time.Second

// searchPrinter shows the progress of "crib explore". It is an explore.Observer.
type searchPrinter struct {
	mu  sync.Mutex
	out io.Writer

	began, shown time.Time
	deadline     time.Time
	total        int
	done         []explore.Trial
	told         map[string]bool // the causes, and the steps without a verdict
}

func (p *searchPrinter) printf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.out, printable(fmt.Sprintf(format, args...)))
}

func (p *searchPrinter) Began(what string, trials int, deadline time.Time) {
	p.deadline = deadline
	p.began, p.shown, p.total, p.done, p.told = time.Now(), time.Now(), trials, nil, map[string]bool{}
	p.printf("%s: %d to try\n", what, trials)
}

// Ended shows the first trial of each cause, and now and then what is left.
func (p *searchPrinter) Ended(trial explore.Trial) {
	isNew := func(what string) bool {
		defer func() { p.told[what] = true }()
		return !p.told[what]
	}
	if (trial.Verdict == scenario.Fail || trial.Verdict == scenario.None) && isNew(trial.Cause+trial.Step) {
		p.printf("  %s  %s: %s\n", report.Word(trial.Verdict), trial, trial.Why())
	}
	for _, race := range trial.DataRaces {
		if isNew(race.How) {
			p.printf("  DATA RACE  %s: %s\n", trial, race.How)
		}
	}
	p.done = append(p.done, trial)
	if time.Since(p.shown) >= progressInterval {
		p.shown = time.Now()
		left := time.Since(p.began) / time.Duration(len(p.done)) * time.Duration(p.total-len(p.done))
		if !p.deadline.IsZero() {
			left = min(left, max(0, time.Until(p.deadline)))
		}
		p.printf("  %d of %d: %s; about %v left\n", len(p.done), p.total, tally(p.done), left.Round(time.Second))
	}
}

func (p *searchPrinter) Shrinking(cause string) { p.printf("shrinking and repeating: %s\n", cause) }

func (p *searchPrinter) PoolDropped(reason string) {
	p.printf("Each trial must start an API server of its own, which is slower. With one that is kept: %s\n", reason)
}

func tally(trials []explore.Trial) string {
	counts := map[scenario.Verdict]int{}
	for _, trial := range trials {
		counts[trial.Verdict]++
	}
	parts := []string{fmt.Sprint(counts[scenario.Pass], " passed"), fmt.Sprint(counts[scenario.Fail], " failed")}
	if n := counts[explore.Missed]; n > 0 {
		parts = append(parts, fmt.Sprint(n, " missed their call"))
	}
	if n := counts[scenario.None]; n > 0 {
		parts = append(parts, fmt.Sprint(n, " had no verdict"))
	}
	return strings.Join(parts, ", ")
}

func (p *searchPrinter) summary(result explore.Result) {
	p.printf("\n%d trials: %s\n", len(result.Trials), tally(result.Trials))
	if result.Left > 0 {
		p.printf("%d single upsets are still to try.\n", result.Left)
	}
	for _, trials := range result.WithoutVerdict() {
		p.printf("NO VERDICT  %s\n  in %d of the trials, such as: %s\n", trials[0].Why(), len(trials), trials[0])
	}
	if len(result.WithoutVerdict()) > 0 {
		p.printf("The same command tries those again.\n")
	}
	if len(result.Trials) > 0 && len(result.Findings) == 0 && !result.MostPassed() {
		p.printf("The search has no verdict, since no more than half of its trials have shown anything.\n")
	}
	for _, f := range result.Findings {
		switch {
		case f.IsUnfinished:
			p.printf("UNFINISHED  %s\n  in %d of the trials; the same command goes on to repeat it\n", f, len(f.Trials))
		case f.NeedsNoUpset:
			p.printf("NEEDS NO UPSET  %s\n  in %d of the trials, and in a control; "+
				"to see how often, run the workload with: crib test --repeat 50\n", f, len(f.Trials))
		case f.File == "" && f.IsOnlyFast:
			p.printf("NOT IN REAL TIME  %s\n  in %d of the trials, such as: %s\n", f, len(f.Trials), f.Trials[0])
		case f.File == "":
			p.printf("NOT REPEATED  %s\n  in %d of the trials, such as: %s\n", f, len(f.Trials), f.Trials[0])
		case f.IsOnlyFast:
			p.printf("FINDING  %s\n  in %d of the trials, and too long to repeat in real time; run it with: "+
				"crib test --time fast %s\n", f, len(f.Trials), f.File)
		default:
			p.printf("FINDING  %s\n  in %d of the trials; run it with: crib test %s\n", f, len(f.Trials), f.File)
		}
		if f.Elsewhere != "" {
			p.printf("  %s\n", f.Elsewhere)
		}
	}
}
