package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/collect"
	"github.com/unkind/unkind/harness/internal/diagnose"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/repair/remedy"
	"github.com/unkind/unkind/harness/internal/result"
)

// judge is blind: all that it hands on is the lab's hosts and its API. It returns the detector's diagnosis, which may be
// a hook's, and unkind's own.
func (r *Run) judge(ctx context.Context, saveAs string) (detected, own result.Diagnosis, err error) {
	ev, err := collect.Collect(ctx, r.env.Lab.Target(ctx))
	if err != nil {
		return detected, own, err
	}
	r.seen, own = ev, diagnose.Judge(ev)
	detected, err = r.detect(ctx, ev, own, saveAs)
	return detected, own, err
}

// detect saves the evidence, and returns unkind's own diagnosis of it unless a hook stands in.
func (r *Run) detect(ctx context.Context, ev *evidence.Evidence, own result.Diagnosis, saveAs string) (result.Diagnosis, error) {
	if err := r.saveEvidence(saveAs, ev); err != nil {
		return own, machineError{fmt.Errorf("saving the evidence: %w", err)}
	}
	if r.runner.Detector == "" {
		return own, nil
	}
	return r.runDetector(ctx)
}

func (r *Run) nextRoundName() string { return fmt.Sprintf("round-%d", r.rounds+1) }

// proveClean fails on any finding, unexplained symptom or thing unchecked.
func (r *Run) proveClean(ctx context.Context, saveAs string) error {
	if err := r.env.test.Settle(ctx); err != nil {
		return err
	}
	j, own, err := r.judge(ctx, saveAs)
	errs := []error{err}
	for _, f := range j.Findings {
		errs = append(errs, found(f))
	}
	for _, s := range j.Unexplained {
		errs = append(errs, fmt.Errorf("unexplained %s: %s", s.Kind, s.Detail))
	}
	for _, u := range j.Unchecked {
		errs = append(errs, fmt.Errorf("could not check %s %s: %s", u.Check, u.Node, u.Reason))
	}
	if steps := remedy.Plan(own.Findings, nil); r.runner.Remediator == "" && r.runner.Detector != "" && len(steps) > 0 {
		errs = append(errs, fmt.Errorf("a second plan has %d steps", len(steps)))
	}
	return errors.Join(errs...)
}

func found(f result.Finding) error {
	return fmt.Errorf("found %s: %s", where(f.Cause, f.Nodes), f.Summary)
}

func where(cause string, nodes []string) string {
	if len(nodes) == 0 {
		return cause
	}
	return cause + " on " + strings.Join(nodes, ", ")
}

// nextRound diagnoses, and reports whether anything was found that no earlier round had.
func (r *Run) nextRound(ctx context.Context) (bool, error) {
	d, _, err := r.judge(ctx, r.nextRoundName())
	return err == nil && r.note(d), err
}

// note adds a diagnosis to the run's, and reports whether it has a finding that is new.
func (r *Run) note(j result.Diagnosis) bool {
	before := len(r.result.Findings)
	for _, f := range j.Findings {
		same := func(old result.Finding) bool { return old.Cause == f.Cause && slices.Equal(old.Nodes, f.Nodes) }
		if !slices.ContainsFunc(r.result.Findings[:before], same) {
			r.result.Findings = append(r.result.Findings, f)
		}
	}
	news := len(r.result.Findings) > before
	if news || r.rounds == 0 {
		r.rounds++
		r.result.Unexplained, r.result.Unchecked = j.Unexplained, j.Unchecked
	}
	r.latest = j
	return news
}

// expected is a cause that must be found, and if nodes is set, on just those.
type expected struct {
	cause string
	nodes []string
}

func (r *Run) expectations() []expected {
	var all []expected
	for _, e := range r.scenario.Expect {
		want := expected{cause: e.Cause}
		if e.Nodes != "" {
			want.nodes = r.names(e.Nodes)
		}
		all = append(all, want)
	}
	return all
}

// compare holds findings against expectations, a cause at a time.
func compare(findings []result.Finding, expectations []expected) (missing, surplus []string) {
	anywhere := map[string]bool{}
	wanted, found := map[string][]string{}, map[string][]string{}
	for _, e := range expectations {
		wanted[e.cause] = append(wanted[e.cause], e.nodes...)
		anywhere[e.cause] = anywhere[e.cause] || len(e.nodes) == 0
	}
	without := func(nodes, others []string) []string {
		return slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return slices.Contains(others, n) })
	}
	for _, f := range findings {
		found[f.Cause] = append(found[f.Cause], f.Nodes...)
		nodes, known := wanted[f.Cause]
		if extra := without(f.Nodes, nodes); !known || !anywhere[f.Cause] && len(extra) > 0 {
			surplus = append(surplus, where(f.Cause, extra))
		}
	}
	for _, e := range expectations {
		nodes, seen := found[e.cause]
		if lacking := without(e.nodes, nodes); !seen || len(lacking) > 0 {
			missing = append(missing, where(e.cause, lacking))
		}
	}
	return missing, surplus
}

func mismatch(missing, surplus []string) error {
	var parts []string
	if len(missing) > 0 {
		parts = append(parts, "did not find "+strings.Join(missing, "; "))
	}
	if len(surplus) > 0 {
		parts = append(parts, "found, and did not expect, "+strings.Join(surplus, "; "))
	}
	if parts == nil {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}

func (r *Run) foundSoFar() string {
	var found []string
	for _, f := range r.result.Findings {
		found = append(found, where(f.Cause, f.Nodes))
	}
	return cmp.Or(strings.Join(found, "; "), "nothing was found")
}

// diagnose is the first round. An expected cause may still be hidden behind one that it finds, and is then due in fix.
func (r *Run) diagnose(ctx context.Context) outcome {
	if _, err := r.nextRound(ctx); err != nil {
		return halted(result.Failed, err)
	}
	missing, surplus := compare(r.result.Findings, r.expectations())
	if len(surplus) > 0 || len(missing) > 0 && len(r.result.Findings) == 0 {
		return halted(result.Failed, mismatch(missing, surplus))
	}
	return passed(r.foundSoFar())
}
