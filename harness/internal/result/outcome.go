package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Outcome is a verdict as people are shown it: it tells apart the kinds of pass and of skip.
type Outcome string

// The outcomes that are not simply a verdict's name.
const (
	Unaffected    Outcome = "unaffected"
	KnownFailure  Outcome = "known failure"
	NotRun        Outcome = "not run"
	NotApplicable Outcome = "n/a"
)

// worstFirst orders the outcomes of runs, so that a pass never hides anything else.
var worstFirst = []Outcome{
	Outcome(Failed), Outcome(Error), Outcome(Inconclusive), NotRun,
	Outcome(Skipped), KnownFailure, Outcome(Passed), Unaffected,
}

func (o Outcome) rank() int { return slices.Index(worstFirst, o) }

// Pass reports whether the outcome is a kind of pass.
func (o Outcome) Pass() bool { return o == Outcome(Passed) || o == Unaffected }

// Bad reports whether the outcome needs attention: failed, error or inconclusive.
func (o Outcome) Bad() bool {
	return slices.Contains([]Verdict{Failed, Error, Inconclusive}, Verdict(o))
}

func (o Outcome) fails() bool { return o == Outcome(Failed) || o == KnownFailure }

// judged reports whether the run says anything of what it tests.
func (o Outcome) judged() bool { return o.Pass() || o.fails() }

func (o Outcome) title() string { return strings.ToUpper(string(o[:1])) + string(o[1:]) }

func (o Outcome) at(phase string) string { return strings.TrimSuffix(string(o)+" at "+phase, " at ") }

// Entry is a run with the words that every format uses for it.
type Entry struct {
	Run
	// Number is the run's place in its report, from 1.
	Number  int
	Cell    Column
	Outcome Outcome
	// Why is the reason for an outcome that is not a pass, and StoppedAt the phase that gave it.
	Why       string
	StoppedAt string
	// Effect says whether the fault bit before the repair, and what was found to be the cause.
	Effect string
	// Failure is the task, host and message with which an installer failed the run.
	Failure *Symptom

	at place
}

// NewEntry puts a run into words.
func NewEntry(r Run) Entry {
	e := Entry{Run: r, Cell: Column{CNI: r.CNI, DNS: r.DNS}, Outcome: Outcome(r.Verdict), Effect: effect(r), at: placeOf(r)}
	e.Cell.at = e.at
	e.Cell.at[scenarioAxis] = ""
	e.Findings = WithoutRepeats(r.Findings)
	switch {
	case r.Verdict == "":
		e.Outcome = NotRun
	case r.Verdict == Passed && r.Unaffected:
		e.Outcome = Unaffected
	case r.Verdict == Skipped && r.KnownFailure != "":
		e.Outcome = KnownFailure
	}
	if e.Outcome.Pass() {
		return e
	}
	e.Why = r.Reason
	if i := slices.IndexFunc(r.Phases, func(p Phase) bool { return p.Verdict != Passed && p.Verdict != Skipped }); i >= 0 {
		e.StoppedAt, e.Why = r.Phases[i].Name, cmp.Or(r.Reason, r.Phases[i].Reason)
	}
	if e.Outcome == KnownFailure && !strings.Contains(e.Why, r.KnownFailure) {
		e.Why = strings.TrimSuffix(r.KnownFailure+": "+e.Why, ": ")
	}
	e.Why = cmp.Or(e.Why, "no reason was recorded")
	if e.Outcome.fails() && len(r.Hooks) > 0 {
		e.Failure = r.Hooks[len(r.Hooks)-1].Failure
	}
	return e
}

// Ended is the outcome, with the phase that gave it.
func (e Entry) Ended() string { return e.Outcome.at(e.StoppedAt) }

// Because is what Why adds to the phase and the Failure.
func (e Entry) Because() string {
	why := strings.TrimPrefix(e.Why, e.StoppedAt+": ")
	if e.Failure != nil && strings.HasPrefix(why, "the "+e.Hooks[len(e.Hooks)-1].Name+" failed in task ") {
		_, why, _ = strings.Cut(why, "\n")
	}
	return why
}

// WithoutRepeats copies findings, less the symptoms that their evidence has already shown.
func WithoutRepeats(findings []Finding) []Finding {
	findings = slices.Clone(findings)
	for i, f := range findings {
		findings[i].Symptoms = slices.DeleteFunc(slices.Clone(f.Symptoms), func(s string) bool { return slices.Contains(f.Evidence, s) })
	}
	return findings
}

func effect(r Run) string {
	shown := slices.ContainsFunc(r.Phases, func(p Phase) bool { return p.Name == "symptom" && p.Verdict == Passed })
	switch {
	case !shown:
		return ""
	case r.Unaffected:
		return "worked"
	case r.Symptom == "":
		return ""
	case len(r.Findings) == 0:
		return "broke: no cause found"
	}
	var causes []string
	for _, f := range r.Findings {
		causes = append(causes, f.Cause)
	}
	slices.Sort(causes)
	return "broke: " + strings.Join(slices.Compact(causes), ", ")
}

// Took is the run's time. A run that did not record one took as long as its phases.
func (e Entry) Took() Seconds {
	var sum float64
	for _, p := range e.Phases {
		sum += p.Seconds
	}
	return Seconds(cmp.Or(e.Seconds, sum))
}

// Seconds is a length of time that prints as people read it.
type Seconds float64

func (s Seconds) String() string {
	whole := int(s + 0.5)
	switch {
	case s < 59.95:
		return fmt.Sprintf("%.1f s", float64(s))
	case whole < 3600:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	}
	return fmt.Sprintf("%d h %d min", whole/3600, whole%3600/60)
}
