package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/evidence/redact"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/sys/input"
	"github.com/unkind/unkind/harness/internal/sys/node"
	"github.com/unkind/unkind/harness/internal/sys/progress"
	"github.com/unkind/unkind/harness/internal/sys/wait"
)

const (
	// outputKept is the end of a hook's output that goes in the report.
	outputKept = 64 << 10
	// diagnosisLimit bounds what a detector may print.
	diagnosisLimit = 16 << 20
)

// call is a hook that has ended, and the file of its output.
type call struct {
	result.Hook
	stdout string
}

// runHook runs a user's command in the caller's folder. An error means that it could not run to its end.
func (r *Run) runHook(ctx context.Context, name, command string, env ...string) (call, error) {
	c := call{Hook: result.Hook{Name: name, Command: command, ExitCode: -1}}
	access, err := r.env.Lab.OpenAccess(ctx)
	if err != nil {
		return c, err
	}
	// make hands its variables down, and they name the scenario.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		variable, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"NAME", "ARGS", "MAKEFLAGS", "MAKEOVERRIDES", "MFLAGS"}, variable)
	})
	limit := cmp.Or(r.runner.HookLimit, DefaultHookLimit)
	ctx, cancel := wait.Limit(ctx, "the "+name+" met --hook-timeout: it did not finish", limit)
	defer cancel()
	env = slices.Concat(inherited, env, []string{"KUBECONFIG=" + access.Kubeconfig, "UNKIND_INVENTORY=" + access.Inventory,
		"UNKIND_LAB=" + access.Lab, wait.Setting(ctx)})
	c.stdout = r.hookOutput(len(r.result.Hooks))
	stderr := c.stdout
	if name == "detector" {
		stderr += ".err" // its standard output must be the JSON alone
	}

	progress.Notef(ctx, "running the %s", name)
	start := time.Now()
	c.ExitCode, err = r.hooks.run(ctx, command, env, c.stdout, stderr)
	if c.Seconds, c.Output = seconds(start), tailOf(c.stdout); stderr != c.stdout {
		c.Output += tailOf(stderr)
	}
	r.result.Hooks = append(r.result.Hooks, c.Hook)
	return c, err
}

// hookOutput is the file of all that the run's hook of that index printed.
func (r *Run) hookOutput(index int) string {
	return filepath.Join(r.env.Lab.Dir(), fmt.Sprintf("hook-%d.out", index))
}

// tailOf redacts before it cuts, so that the cut cannot take the label off a secret.
func tailOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-2*outputKept, io.SeekEnd) // a shorter file is read whole
	text, _ := io.ReadAll(io.LimitReader(file, 2*outputKept))
	if len(text) == 0 {
		return ""
	}
	return node.Tail(redact.Text(string(text)), outputKept) + "\n"
}

func (c call) failure() error {
	return fmt.Errorf("the %s exited with %d: %s", c.Name, c.ExitCode, node.Tail(c.Output, 1200))
}

func (r *Run) runDetector(ctx context.Context) (result.Diagnosis, error) {
	c, err := r.runHook(ctx, "detector", r.runner.Detector)
	if err != nil {
		return result.Diagnosis{}, err
	}
	if c.ExitCode != result.ExitOK && c.ExitCode != result.ExitFailed {
		return result.Diagnosis{}, c.failure()
	}
	printed, err := os.Open(c.stdout)
	if err != nil {
		return result.Diagnosis{}, err
	}
	defer printed.Close()
	d, err := readDiagnosis(printed)
	if err != nil {
		return d, fmt.Errorf("the detector must print the JSON of `unkind diagnose -o json`: %w; it printed: %s", err, node.Tail(c.Output, 400))
	}
	return d, nil
}

// readDiagnosis takes another program's diagnosis, whose unexplained and unchecked entries may have any shape.
func readDiagnosis(printed io.Reader) (result.Diagnosis, error) {
	var d result.Diagnosis
	var raw struct {
		SchemaVersion int               `json:"schemaVersion"`
		Findings      []result.Finding  `json:"findings"`
		Unexplained   []json.RawMessage `json:"unexplained"`
		Unchecked     []json.RawMessage `json:"unchecked"`
	}
	printed = input.Decode(printed)
	if err := json.NewDecoder(io.LimitReader(printed, diagnosisLimit)).Decode(&raw); err != nil {
		return d, err
	}
	if raw.SchemaVersion != result.SchemaVersion {
		return d, fmt.Errorf("schemaVersion is %d, and must be %d", raw.SchemaVersion, result.SchemaVersion)
	}
	d.SchemaVersion, d.Findings = raw.SchemaVersion, raw.Findings
	for i, f := range d.Findings {
		if f.Cause == "" {
			return d, fmt.Errorf("finding %d has no cause", i+1)
		}
		slices.Sort(f.Nodes)
	}
	for _, entry := range raw.Unexplained {
		var s result.Symptom
		if json.Unmarshal(entry, &s) != nil || s.Detail == "" {
			s.Detail = string(entry)
		}
		d.Unexplained = append(d.Unexplained, s)
	}
	for _, entry := range raw.Unchecked {
		var u evidence.Unchecked
		if json.Unmarshal(entry, &u) != nil || u.Reason == "" {
			u.Reason = string(entry)
		}
		d.Unchecked = append(d.Unchecked, u)
	}
	return d, nil
}

func (r *Run) runRemediator(ctx context.Context) error {
	findings := filepath.Join(r.env.Lab.Dir(), "findings.json")
	text, err := json.Marshal(r.latest)
	if err := errors.Join(err, os.WriteFile(findings, text, 0o600)); err != nil {
		return err
	}
	c, err := r.runHook(ctx, "remediator", r.runner.Remediator, "UNKIND_FINDINGS="+findings)
	if err == nil && c.ExitCode != 0 {
		return c.failure()
	}
	return err
}
