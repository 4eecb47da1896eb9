package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/collect"
	"github.com/unkind/unkind/harness/internal/diagnose"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/explain"
	"github.com/unkind/unkind/harness/internal/explain/failure"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/sys/node"
	"github.com/unkind/unkind/harness/internal/sys/progress"
)

// refusal is an installer that ran to its end and failed.
type refusal struct {
	error
	// output is the end of what it printed, and failure the task and the message that ended that.
	output, failure string
}

// refusalOf reads the whole output of a hook that failed, as the report keeps only its end, and looks at the machines.
func (r *Run) refusalOf(ctx context.Context, c call) error {
	refused := refusal{c.failure(), c.Output, node.Tail(c.Output, 1200)}
	output, err := os.Open(c.stdout)
	if err != nil {
		return machineError{err}
	}
	defer output.Close()
	told, _ := explain.Read(ctx, output) // output that is no text tells nothing, and the failure stands
	if ending := told.Failure; ending != nil {
		r.result.Hooks[len(r.result.Hooks)-1].Failure = ending
		refused.error, refused.failure = errors.New(headline(c.Name, *ending)), groundsOf(*ending)
	}
	findings, unexplained := diagnose.Unfinished(r.examineMachines(ctx), told.Findings)
	r.result.Findings, r.result.Unexplained = append(r.result.Findings, findings...), unexplained
	if lacked, _ := r.env.Lab.MirrorLacked(ctx); len(lacked) > 0 { // the failure stands without the hint
		refused.error = fmt.Errorf("%w\nthe mirror lacked %s; --online fetches what it lacks", refused.error,
			strings.Join(lacked[:min(len(lacked), 5)], ", "))
	}
	return refused
}

// groundsOf leaves out a failure's warnings, since the installer went on past them.
func groundsOf(ending result.Symptom) string {
	lines := slices.DeleteFunc(strings.Split(ending.Detail, "\n"), func(line string) bool { return failure.IsWarning([]byte(line)) })
	return ending.Task + ": " + strings.Join(lines, "\n")
}

// examineMachines collects and saves what a failed installer left. The failure stands without it.
func (r *Run) examineMachines(ctx context.Context) *evidence.Evidence {
	ev, err := collect.Collect(ctx, r.env.Lab.Target(ctx))
	if err == nil {
		err = r.saveEvidence("failed", ev)
	}
	if err != nil {
		progress.Notef(ctx, "the evidence of the machines is incomplete: %v", err)
	}
	return ev
}

// headline is a failure in one line.
func headline(hook string, ending result.Symptom) string {
	text := "the " + hook + " failed"
	if ending.Task != "" {
		text += fmt.Sprintf(" in task %q", ending.Task)
	}
	if ending.Node != "" {
		text += " on " + ending.Node
	}
	return fmt.Sprintf("%s: %.300s", text, strings.ReplaceAll(ending.Detail, "\n", "; "))
}
