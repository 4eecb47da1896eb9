package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/unkind/unkind/harness/internal/lab"
	"github.com/unkind/unkind/harness/internal/lab/install"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/scenario"
	"github.com/unkind/unkind/harness/internal/smoke"
	"github.com/unkind/unkind/harness/internal/sys/node"
	"github.com/unkind/unkind/harness/internal/sys/wait"
)

// workflowActions are the commands that workflows need beside the installer itself.
var workflowActions = map[scenario.Workflow]action{scenario.Upgrade: upgrades, scenario.Scale: scales, scenario.Reset: resets}

// workflow is something done to a working cluster while clients watch.
type workflow struct {
	do func(context.Context) error
	// api and workload are how long each may stop answering. With zero, no request may fail.
	api, workload time.Duration
	// then, if set, follows when the clients have stopped.
	then func(context.Context) error
}

// anyTime is the outage of something that a workflow takes down on purpose.
const anyTime = 24 * time.Hour

// workflowStage is the last phase of a run that judges an installer.
func (r *Run) workflowStage() stage {
	name := r.scenario.Workflow()
	w, ok := map[scenario.Workflow]workflow{
		scenario.Rerun: {do: r.changesNothing},
		scenario.Scale: {do: r.scale},
		// An API server and its etcd restart. A drained worker's pod must be replaced before the next is drained.
		scenario.Upgrade: {do: r.upgrade, api: 5 * time.Minute, workload: 30 * time.Second},
		// The Service leads to the node's pod until the node is back.
		scenario.Restart: {do: r.restartWorker, workload: anyTime},
		scenario.Reset:   {do: r.reset, api: anyTime, workload: anyTime, then: r.installAnew},
	}[name]
	if !ok {
		return stage{"rerun", r.twice}
	}
	return stage{string(name), func(ctx context.Context) outcome {
		if !r.installed {
			return skipped("the installer refused, as it may")
		}
		seen, err := r.watched(ctx, w)
		if err == nil && w.then != nil {
			err = w.then(ctx)
		}
		if err != nil {
			return halted(result.Failed, err)
		}
		if err := r.stillWorks(ctx); err != nil {
			return halted(result.Failed, errors.Join(fmt.Errorf("after the %s: %w", name, err), r.noteFindings(ctx)))
		}
		return passed(seen)
	}}
}

// watched does a workflow while the first control plane asks the API and the resident workload, five times a second.
func (r *Run) watched(ctx context.Context, w workflow) (seen string, err error) {
	if err := r.env.test.Rest(ctx); err != nil {
		return "", err
	}
	client := r.env.Lab.Hosts()[:1]
	var workload []smoke.Watch
	api, err := smoke.WatchAPI(ctx, client, r.env.Installer.APIHost(), func(ctx context.Context) (err error) {
		workload, err = r.env.test.WatchService(ctx, client, w.do)
		return err
	})
	if err != nil {
		return "", err
	}
	return api[0].String() + "; " + workload[0].String(),
		errors.Join(api[0].Within(wait.Scale(ctx, w.api)), workload[0].Within(wait.Scale(ctx, w.workload)))
}

func (r *Run) stillWorks(ctx context.Context) error {
	if _, err := r.passInARow(ctx, smoke.Try{Patience: r.patience()}, passesNeeded, max(r.recovery(), 2*time.Minute)); err != nil {
		return err
	}
	if err := r.asAsked(ctx); err != nil {
		return err
	}
	return r.proveClean(ctx, "workflow")
}

// target is the version that an upgrade ends at, such as v1.34.3.
func (r *Run) target(ctx context.Context) string { return "v" + r.runner.Images.Settled(ctx).Full() }

func (r *Run) upgrade(ctx context.Context) error {
	from := r.env.Installer.Version()
	r.env.Installer.Upgraded(r.target(ctx))
	return r.perform(ctx, upgrades, "UNKIND_UPGRADE_FROM="+from)
}

func (r *Run) scale(ctx context.Context) error {
	newcomer, err := r.env.Lab.Admit()
	if err != nil {
		return machineError{err}
	}
	return r.perform(ctx, scales, "UNKIND_NEW_NODE="+newcomer.Name)
}

// restartWorker ends by loading the stored sysctls again, as a later run of any configuration tool would: a CNI
// plugin turns forwarding on by itself, and would hide what is stored.
func (r *Run) restartWorker(ctx context.Context) error {
	if err := r.env.Lab.Restart(ctx, r.machines(scenario.AnyWorker)[0]); err != nil {
		return machineError{err}
	}
	if _, err := r.passInARow(ctx, smoke.Try{Patience: r.patience()}, 1, max(r.recovery(), 2*time.Minute)); err != nil {
		return errors.Join(fmt.Errorf("after the restart: %w", err), r.noteFindings(ctx))
	}
	if err := r.shell(ctx, scenario.Step{Nodes: scenario.AnyWorker}, "sysctl --quiet --ignore --system || true"); err != nil {
		return err
	}
	// No pod may start before this. With one worker the sample's pods share a machine, and only diagnosis looks beyond it.
	failures := []error{r.trySmoke(ctx, smoke.Try{Only: smoke.CheckPodToPod, Patience: r.patience()})}
	d, _, err := r.judge(ctx, "sysctls")
	for _, f := range d.Findings {
		if f.Confidence != result.Suspected {
			failures = append(failures, found(f))
		}
	}
	if failure := errors.Join(failures...); failure != nil {
		r.note(d)
		return errors.Join(fmt.Errorf("with the stored sysctls loaded again: %w", failure), err)
	}
	return err
}

// listeningScript prints what listens on the ports of etcd, the API server and the kubelet.
const listeningScript = `ss --no-header --listening --tcp --numeric --processes 'sport = :2379 or sport = :6443 or sport = :10250'`

func (r *Run) reset(ctx context.Context) error {
	if err := r.perform(ctx, resets); err != nil {
		return err
	}
	return lab.Each(r.env.Lab.Members(), func(m lab.Machine) error {
		left, err := node.Script(ctx, r.env.Lab.On(m), listeningScript)
		if left != "" {
			return fmt.Errorf("the reset left this listening: %s", strings.Join(strings.Fields(left), " "))
		}
		return err
	})
}

// installAnew makes a new cluster, with another pod CIDR, on machines that were reset.
func (r *Run) installAnew(ctx context.Context) error {
	r.env.test, r.env.Installer.PodCIDR = nil, install.OtherPodCIDR
	if err := os.RemoveAll(r.env.Lab.Kubeconfig()); err != nil {
		return machineError{err}
	}
	return r.perform(ctx, installs)
}

// errInterrupt ends an installer as a lost laptop does: with no signal that it could clean up on.
var errInterrupt = errors.New("killed part-way")

// interruptInstaller runs the installer until the first API server listens: much is in place, and nothing is finished.
func (r *Run) interruptInstaller(ctx context.Context) error {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	go func() {
		const listens = `until ss --no-header --listening --tcp 'sport = :6443' | grep -q .; do sleep 0.2; done`
		if _, err := node.Script(ctx, r.env.Lab.On(r.env.Lab.ControlPlanes()[0]), listens); err == nil {
			kill(errInterrupt)
		}
	}()
	err := r.perform(ctx, installs)
	if !errors.Is(context.Cause(ctx), errInterrupt) || err == nil {
		return errors.Join(errors.New("the installer ended before it could be killed"), err)
	}
	r.hooks.signal(syscall.SIGKILL)
	return nil
}
