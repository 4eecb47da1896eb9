package stack

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/podstate"
	"github.com/unkind/unkind/harness/internal/diagnose/rule"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/sys/list"
)

// Describe says more of a symptom that a program on a machine is at fault for.
func Describe(s *rule.Symptom, c *cluster.Cluster, h *evidence.Host, program string) {
	errs, files := Errors(c, h, program), FilesOf(c, h, program)
	more := list.Map(DisagreementsOf(c, h, program), func(d Disagreement) string { return d.Text })
	more = more[:min(len(more), 2)]
	if len(more) == 0 {
		more = []string{Named(files, strings.Join(errs, " "))}
	}
	files = append(files, namedBy(c, h, program)...)
	s.Next = "journalctl -u " + cluster.UnitOf(h, program) + " -n 50 --no-pager"
	k := c.Component(h, program)
	if k != nil && k.Manifest != nil {
		more = append(more, newFlags(c, k))
	}
	if k != nil {
		more = append(more, strayAddress(k), squatter(k))
	}
	switch {
	case program == "kubelet":
		files = append(files, cluster.ContainerdFiles(h)...) // it takes its cgroup driver from there
	case k != nil && k.Manifest != nil && LatestRun(h, k.Manifest.Container, "") != nil:
		s.Next = "crictl logs $(crictl ps -a -q --latest --name '^" + program + "$')"
	case slices.Contains(cluster.ControlPlanePrograms, program) && cluster.Unit(h, program) == nil:
		files = slices.Concat(files, FilesOf(c, h, "kubelet"), cluster.FilesIn(h, c.KubeletOf(h).StaticPodPath))
		s.Next = "journalctl -u kubelet -n 500 --no-pager | grep " + program
	}
	more = append(more, portHolder(h, program, errs), missingRoute(c, h, errs), changedLately(h, files))
	s.Evidence, s.Next = Lines(slices.Concat(s.Evidence, errs, more)...), s.Next+"  # on "+h.Name
}

func namedBy(c *cluster.Cluster, h *evidence.Host, program string) (files []*evidence.File) {
	for _, f := range c.NamedFiles(h) {
		if look := f.Look(h); f.Program == program && look != nil && look.Found != nil && look.Found.Mode.IsRegular() {
			files = append(files, look.Found)
		}
	}
	return files
}

// Changes names those of a program's files that were changed lately, or nothing.
func Changes(c *cluster.Cluster, h *evidence.Host, program string) string {
	return changedLately(h, slices.Concat(FilesOf(c, h, program), namedBy(c, h, program)))
}

// Lines keeps each line that is not empty, once.
func Lines(lines ...string) []string {
	return list.Distinct(list.Filter(lines, func(line string) bool { return line != "" }))
}

// Errors gives what a program that is at fault died of, what keeps it from starting, or what it complains of as it runs.
func Errors(c *cluster.Cluster, h *evidence.Host, program string) []string {
	k := c.Component(h, program)
	if u := cluster.Unit(h, cluster.UnitOf(h, program)); u != nil && (k == nil || k.Manifest == nil) {
		if UnitTrouble(h, u) != "" {
			return unitErrors(u)
		}
		return Complaints(UnitLog(u), 2)
	}
	if k == nil {
		return whyAbsent(c, h, program)
	}
	if failed := Crash(k); failed != nil {
		return RunErrors(failed)
	}
	if running := cluster.ContainerOf(h, k.Process); running != nil {
		return Complaints(running.Log, 2)
	}
	if k.Manifest == nil || k.Process != nil {
		return nil
	}
	reasons := []string{KubeletOn(h, k.Manifest.Name+"-"+h.Name, k.Manifest.File.Path)}
	if LacksImage(k) {
		reasons = append(reasons, fmt.Sprintf("%s names the image %s, which the machine does not have", k.Manifest.File.Path, k.Manifest.Image))
	}
	if kubelet := c.KubeletOf(h); cluster.Content(h, kubelet.ConfigPath) != "" &&
		linesWith(FilesOf(c, h, "kubelet"), kubelet.StaticPodPath) == nil {
		reasons = append(reasons, kubelet.ConfigPath+" has no staticPodPath")
	}
	if reasons = Lines(reasons...); len(reasons) > 0 {
		return reasons
	}
	return notStartedAgain(k)
}

// notStartedAgain tells of a static pod that was stopped. Its errors on the way out are no reason, and rules must not take them for one.
func notStartedAgain(k *cluster.Component) []string {
	run := LatestRun(k.Host, k.Manifest.Container, "")
	if run == nil {
		return []string{"the kubelet has not started " + k.Manifest.File.Path + ", which may take it a minute while the API is away"}
	}
	if run.State != "exited" || run.Ended.IsZero() {
		return nil
	}
	return []string{fmt.Sprintf("its last run was stopped, with status %d %s, and the kubelet has not started %s again",
		run.ExitCode, ago(k.Host.Now, run.Ended), k.Manifest.File.Path)}
}

// LacksImage reports a static pod whose image is not on its machine.
func LacksImage(k *cluster.Component) bool {
	return len(k.Host.Runtime.Images) > 0 && !cluster.HasImage(k.Host, k.Manifest.Image)
}

// UnitTrouble says how a service fails to run, or nothing. One that crashes in a loop may be caught in the moment that it runs.
func UnitTrouble(h *evidence.Host, u *evidence.Unit) string {
	failed := slices.ContainsFunc(u.Log, runEnded.MatchString)
	switch {
	case u.Active == "inactive" && u.Enabled != "enabled" && u.Enabled != "":
		return "is stopped, and its unit is " + u.Enabled
	case u.Active == "inactive":
		return "is stopped"
	case u.Sub == "auto-restart", u.Restarts > 1 && (u.Active != "active" || h.Now.Sub(u.Started) < podstate.SettleGrace):
		return "keeps exiting"
	case u.Active == "active" && u.Restarts > 0 && failed && u.Name == "kubelet" && !cluster.KubeletServes(h):
		return "keeps exiting"
	case u.Active != "active":
		return fmt.Sprintf("is %s (%s)", u.Active, u.Sub)
	}
	return ""
}

// WhyUnitFails gives a failing service's own errors, and what holds the port that they say is taken.
func WhyUnitFails(h *evidence.Host, u *evidence.Unit) []string {
	errs := unitErrors(u)
	return Lines(append(errs, portHolder(h, u.Name, errs))...)
}

// LatestRun returns the newest container of a name, in some state or with none in any, or nil.
func LatestRun(h *evidence.Host, name, state string) (latest *evidence.Container) {
	for i, run := range h.Containers {
		if run.Name == name && (state == "" || run.State == state) && (latest == nil || run.Created.After(latest.Created)) {
			latest = &h.Containers[i]
		}
	}
	return latest
}

// Crash returns the run that a static pod last failed in, unless its manifest has changed since or a later run has got further.
func Crash(k *cluster.Component) *evidence.Container {
	if k.Manifest == nil {
		return nil
	}
	ended := CrashOf(k.Host, k.Manifest.Container)
	if ended == nil || ended.Created.Before(k.Manifest.File.Modified) {
		return nil
	}
	return ended
}

// CrashOf returns the run that the container of a name last failed in, unless a later run has outlived it.
func CrashOf(h *evidence.Host, name string) *evidence.Container {
	ended, running := LatestRun(h, name, "exited"), LatestRun(h, name, "running")
	if ended == nil {
		return nil
	}
	// 137 and 143 are signals, and 255 a lost sandbox. 2 is Go's answer to a signal, but also to a panic or a bad flag.
	stopped := slices.Contains([]int{0, 2, 137, 143, 255}, ended.ExitCode) && ended.Message == "" &&
		(ended.ExitCode == 0 || !slices.ContainsFunc(slices.Concat(ended.Earlier, ended.Log), evidence.IsFatal))
	if stopped || running != nil && (running.SandboxID != ended.SandboxID ||
		h.Now.Sub(running.Created) > min(ended.Ended.Sub(ended.Created), podstate.StartingGrace)+time.Second) {
		return nil
	}
	return ended
}

// DescribePod says more of a symptom that a component's pod is at fault for, given its errors.
func DescribePod(s *rule.Symptom, c *cluster.Cluster, pod *evidence.Pod, container string, errs []string) {
	var more []string
	if e := podstate.LatestWarnings(c, "")[pod.UID]; len(errs) == 0 || e.Reason == "Unhealthy" {
		more = append(more, plain(e.Message))
	}
	h := c.Host(pod.Node)
	if h != nil && pod.HostNetwork {
		more = append(more, missingRoute(c, h, errs))
	}
	if h != nil && pod.OwnerKind == "Node" {
		more = append(more, Changes(c, h, container))
	}
	owner := podstate.WorkloadOfPod(pod)
	for _, w := range c.Objects().Workloads {
		if owner != nil && w.Namespace == owner.Namespace && w.Name == owner.Name {
			more = append(more, ChangedConfig(c, &w)...)
		}
	}
	s.Evidence = Lines(slices.Concat(errs, more)...)
	s.Next = fmt.Sprintf("kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	if len(errs) > 0 {
		s.Next = fmt.Sprintf("kubectl -n %s logs %s -c %s", pod.Namespace, pod.Name, container)
	}
}

// ChangedConfig names a workload's ConfigMaps that are gone, or were changed since they were made.
func ChangedConfig(c *cluster.Cluster, w *evidence.Workload) (lines []string) {
	for _, name := range w.Template.ConfigMaps {
		m := list.Find(c.Objects().ConfigMaps, func(m evidence.ConfigMap) bool { return m.Namespace == w.Namespace && m.Name == name })
		if m.Name == "" && c.Read("configmaps") {
			lines = append(lines, fmt.Sprintf("it mounts ConfigMap %s/%s, which does not exist", w.Namespace, name))
		} else if m.Modified.After(m.Created) {
			lines = append(lines, fmt.Sprintf("changed lately: ConfigMap %s/%s %s", m.Namespace, name, ago(c.Taken, m.Modified)))
		}
	}
	return lines
}
