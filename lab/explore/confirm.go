package explore

import (
	"context"
	"fmt"
	"os"
	"strings"

	"crib/internal/usertext"
	"crib/lab/scenario"
)

// Confirmer is another runtime, on which a finding shows that it is not crib's doing.
type Confirmer struct {
	Runtime string // its name and version
	Run     RunFunc
}

// confirm repeats a finding's file on that runtime, and adds the result to the file and to its report.
// A result that says nothing about the finding goes into neither, so that the next search tries again.
func (s *search) confirm(ctx context.Context, f *Finding) error {
	if s.Confirm == nil || f.File == "" {
		return nil
	}
	ran, err := scenario.Load(f.File)
	if err != nil {
		return fmt.Errorf("%s: %w", f.File, err)
	}
	on := "On " + s.Confirm.Runtime
	for line := range strings.Lines(ran.Source) {
		if strings.HasPrefix(line, "# "+on) {
			f.Elsewhere = strings.TrimSpace(line[2:])
			return nil
		}
	}
	there := s.proveFile(ctx, s.Confirm.Run, *f, ran)
	switch {
	case ctx.Err() != nil:
		return nil
	case there.holds():
		f.Elsewhere = fmt.Sprintf("%s it is confirmed: it %s.", on, there.rate())
	case there.failed > 0:
		f.Elsewhere = on + " it has no verdict: its control did not pass."
		return nil
	case there.outcome.Verdict != scenario.Pass:
		f.Elsewhere = on + " it has no verdict: " + usertext.Escape(there.outcome.Problem.Reason)
		return nil
	default:
		f.Elsewhere = fmt.Sprintf("%s it is NOT confirmed: it failed none of %d runs in this way.", on, repeats)
	}
	here := f.proof
	if !here.holds() { // an earlier search has written the file, and kept only the page
		here = s.withDataRace(s.proveFile(ctx, s.Run, *f, ran), f.Cause)
	}
	if ctx.Err() != nil {
		return nil
	}
	if err := s.writeReports(*f, here, here.section(ran, f.Elsewhere), there.section(ran, on+":")); err != nil {
		return err
	}
	return os.WriteFile(f.File, fmt.Appendf(nil, "%s\n# %s\n", strings.TrimRight(ran.Source, "\n"), f.Elsewhere), 0o666)
}
