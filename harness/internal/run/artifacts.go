package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/evidence/bundle"
	"github.com/unkind/unkind/harness/internal/evidence/redact"
	"github.com/unkind/unkind/harness/internal/sys/node"
	"github.com/unkind/unkind/harness/internal/sys/progress"
	"github.com/unkind/unkind/harness/internal/sys/wait"
)

const logsLimit = 45 * time.Second

// artifacts returns the run's own folder in the report's, making it on first use.
func (r *Run) artifacts() (string, error) {
	if err := os.MkdirAll(r.runner.Out, 0o755); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s.%s.seed%d", r.scenario.Name, strings.Join(r.job.Cell.Words(), "."), r.job.Seed)
	for n, candidate := 2, name; r.result.Artifacts == ""; n, candidate = n+1, name+"."+strconv.Itoa(n) {
		if err := os.Mkdir(filepath.Join(r.runner.Out, candidate), 0o755); err == nil {
			r.result.Artifacts = candidate
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return filepath.Join(r.runner.Out, r.result.Artifacts), nil
}

func (r *Run) saveEvidence(name string, ev *evidence.Evidence) error {
	if r.runner.Out == "" {
		return nil
	}
	dir, err := r.artifacts()
	if err != nil {
		return err
	}
	return bundle.Save(filepath.Join(dir, name+".bundle"), ev)
}

// saveLogs has kind write into the lab's private folder, and copies what it wrote, redacted.
func (r *Run) saveLogs(ctx context.Context) error {
	if r.runner.Out == "" {
		return nil
	}
	progress.Notef(ctx, "saving the node logs")
	dir, err := r.artifacts()
	if err != nil {
		return err
	}
	ctx, cancel := wait.Limit(ctx, "the logs were not saved", logsLimit)
	defer cancel()
	raw := filepath.Join(r.env.Lab.Dir(), "logs")
	defer os.RemoveAll(raw)
	partial := errors.Join(r.saveOutputs(dir), r.env.Lab.SaveLogs(ctx, raw))
	return errors.Join(partial, fs.WalkDir(os.DirFS(raw), ".", func(name string, entry fs.DirEntry, err error) error {
		to := filepath.Join(dir, "logs", name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "pods" || entry.Name() == "journal"):
			return fs.SkipDir // containers/ and journal.log hold the same, as text
		case entry.IsDir():
			return os.MkdirAll(to, 0o755)
		case !entry.Type().IsRegular():
			return nil
		}
		return copyRedacted(filepath.Join(raw, name), to)
	}))
}

// saveOutputs keeps the whole output of each hook, as the report has only its end.
func (r *Run) saveOutputs(dir string) error {
	var errs []error
	for i, h := range r.result.Hooks {
		errs = append(errs, copyRedacted(r.hookOutput(i), filepath.Join(dir, fmt.Sprintf("%d-%s.log", i+1, h.Name))))
	}
	return errors.Join(errs...)
}

func copyRedacted(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, []byte(redact.Text(string(text))), 0o644)
}

// command is the line that repeats a job.
func (r *Runner) command(job Job) string {
	argv := append([]string{"unkind", "run", cmp.Or(job.Scenario.File, job.Scenario.Name)}, job.Cell.Flags()...)
	for _, flag := range []struct{ name, value string }{
		{"seed", strconv.FormatInt(job.Seed, 10)}, {"kubernetes", r.Images.Kubernetes},
		{"images", string(r.Images.Mode)}, {"node-image", r.Images.NodeImage}, {"mirror", r.Images.Mirror},
		{"nodes", r.Nodes}, {"kubespray", r.Kubespray}, {"installer", r.Installer},
		{"upgrade", r.Upgrade}, {"scale", r.Scale}, {"reset", r.Reset},
		{"detector", r.Detector}, {"remediator", r.Remediator},
	} {
		if flag.value != "" {
			argv = append(argv, "--"+flag.name, flag.value)
		}
	}
	for _, vars := range r.ExtraVars {
		argv = append(argv, "--extra-vars", vars)
	}
	if r.Online {
		argv = append(argv, "--online")
	}
	if r.Restart {
		argv = append(argv, "--restart")
	}
	if r.StockTimings {
		argv = append(argv, "--stock-timings")
	}
	return node.Quote(argv...)
}
