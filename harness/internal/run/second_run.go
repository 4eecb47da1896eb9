package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/collect"
	"github.com/unkind/unkind/harness/internal/lab"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/smoke"
	"github.com/unkind/unkind/harness/internal/sys/list"
	"github.com/unkind/unkind/harness/internal/sys/node"
)

// twice runs the installer again on the cluster that it made.
func (r *Run) twice(ctx context.Context) outcome {
	want := r.wantedOfInstaller()
	if !want.Twice || !r.installed {
		return skipped("the scenario asks for no second run")
	}
	judge, detail := r.restartsNothing, "the second run restarted nothing"
	if want.Undisturbed {
		judge, detail = r.disturbsNoClient, "no request to the API failed during the second run"
	}
	if err := judge(ctx); err != nil {
		return halted(result.Failed, err)
	}
	if _, err := r.passInARow(ctx, smoke.Try{Patience: r.patience()}, 1, r.recovery()); err != nil {
		return halted(result.Failed, fmt.Errorf("after the second run: %w", err))
	}
	return passed(detail)
}

func (r *Run) disturbsNoClient(ctx context.Context) error {
	hosts := r.env.Lab.Hosts()
	watches, err := smoke.WatchAPI(ctx, hosts[len(hosts)-1:], r.env.Installer.APIHost(),
		func(ctx context.Context) error { return r.perform(ctx, installs) })
	if err != nil {
		return err
	}
	return watches[0].Failures()
}

func (r *Run) restartsNothing(ctx context.Context) error {
	before, err := r.running(ctx)
	if err != nil {
		return err
	}
	if err := r.perform(ctx, installs); err != nil {
		return err
	}
	after, err := r.running(ctx)
	maps.DeleteFunc(before, func(id, _ string) bool { return after[id] != "" })
	if err == nil && len(before) > 0 {
		return fmt.Errorf("the second run restarted %s", strings.Join(slices.Sorted(maps.Values(before)), ", "))
	}
	return err
}

// running maps the identity of each running service and container to its name.
func (r *Run) running(ctx context.Context) (map[string]string, error) {
	ev, err := collect.Collect(ctx, r.env.Lab.Target(ctx))
	if err != nil {
		return nil, err
	}
	if len(ev.Hosts) < len(r.env.Lab.Machines) {
		return nil, fmt.Errorf("not every node could be visited: %v", ev.Unchecked)
	}
	running := map[string]string{}
	for _, h := range ev.Hosts {
		for _, u := range h.Units {
			if u.PID != 0 {
				running[fmt.Sprint(h.Name, "/", u.PID)] = u.Name + " on " + h.Name
			}
		}
		for _, c := range h.Containers {
			if c.State == "running" {
				running[c.ID] = "container " + c.Name + " on " + h.Name
			}
		}
	}
	return running, nil
}

// settingsScript prints a checksum for each file that makes a machine a node.
const settingsScript = `find /etc/kubernetes /etc/cni /etc/containerd /etc/systemd/system /etc/sysctl.d /etc/etcd.env /etc/ssl/etcd \
  /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env -type f ! -name calico-kubeconfig -exec cksum {} + 2>/dev/null | sort`

// changesNothing holds a second run to leaving every process and every setting as it was.
func (r *Run) changesNothing(ctx context.Context) error {
	before, err := r.settings(ctx)
	if err != nil {
		return err
	}
	if err := r.restartsNothing(ctx); err != nil {
		return err
	}
	after, err := r.settings(ctx)
	// A file that is only new, such as a backup, has changed nothing.
	before = slices.DeleteFunc(before, func(s setting) bool { return slices.Contains(after, s) })
	if err == nil && len(before) > 0 {
		changed := list.Map(before, func(s setting) string { return s.machine.Name + ": " + s.path })
		return fmt.Errorf("the second run changed these files:\n%s", strings.Join(slices.Sorted(slices.Values(changed)), "\n"))
	}
	return err
}

type setting struct {
	machine        lab.Machine
	path, checksum string
}

func (r *Run) settings(ctx context.Context) (all []setting, err error) {
	for _, m := range r.env.Lab.Members() {
		text, err := node.Script(ctx, r.env.Lab.On(m), settingsScript)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(text) {
			checksum, path, _ := strings.Cut(strings.TrimSpace(line), " /")
			all = append(all, setting{m, "/" + path, checksum})
		}
	}
	return all, nil
}
