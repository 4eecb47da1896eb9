// Package podstate judges pods: which are stuck, what they log and where they can be placed.
package podstate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/result/plan"
	"github.com/unkind/unkind/harness/internal/sys/list"
)

// PodsByOwner indexes the pods that are not being deleted by their controller.
func PodsByOwner(c *cluster.Cluster) map[evidence.Declared][]*evidence.Pod {
	return cluster.Memo(c, "pods-by-owner", func() map[evidence.Declared][]*evidence.Pod {
		owned := map[evidence.Declared][]*evidence.Pod{}
		for pod := range c.EachPod() {
			if pod.OwnerKind != "" && !pod.Deleting {
				owner := evidence.Declared{Kind: pod.OwnerKind, Namespace: pod.Namespace, Name: pod.OwnerName}
				owned[owner] = append(owned[owner], pod)
			}
		}
		return owned
	})
}

// WorkloadOfPod names the Deployment or DaemonSet that a pod belongs to, or nil.
func WorkloadOfPod(pod *evidence.Pod) *plan.Object {
	w := &plan.Object{APIVersion: "apps/v1", Kind: pod.OwnerKind, Namespace: pod.Namespace, Name: pod.OwnerName}
	if name, ok := strings.CutSuffix(pod.OwnerName, "-"+pod.Labels["pod-template-hash"]); ok && pod.OwnerKind == "ReplicaSet" {
		w.Kind, w.Name = "Deployment", name
	}
	if w.Kind != "Deployment" && w.Kind != "DaemonSet" {
		return nil
	}
	return w
}

// Ended reports a pod that is finished, or being deleted.
func Ended(pod *evidence.Pod) bool {
	return pod.Deleting || pod.Phase == "Succeeded" || pod.Phase == "Failed"
}

// Log joins what the API has of the logs of a pod's containers.
func Log(pod *evidence.Pod) []string {
	return slices.Concat(list.Map(pod.Containers, func(s evidence.ContainerStatus) []string { return s.Log })...)
}

// ContainerStuck reports a container that is not ready, and is past the time that a start may take.
func ContainerStuck(c *cluster.Cluster, pod *evidence.Pod, s evidence.ContainerStatus) bool {
	switch {
	case s.Ready || s.Init && s.State == "terminated" && s.ExitCode == 0 || startedSince(c, pod, s):
		return false
	case ContainerFails(s):
		return true
	case s.State == "running":
		return c.Taken.Sub(s.Started) > StartingGrace && !awaitsFirstProbe(c, pod)
	}
	if e := LatestWarnings(c, "FailedMount")[pod.UID]; s.State == "waiting" && volumeGone.MatchString(e.Message) {
		return c.Taken.Sub(pod.Created) > SettleGrace
	}
	// One that waits for an init container is judged by that container.
	waitsForInit := slices.ContainsFunc(pod.Containers, func(s evidence.ContainerStatus) bool { return s.Init && s.State == "running" })
	return s.State == "waiting" && s.Restarts == 0 && !waitsForInit && c.Taken.Sub(pod.Created) > StartingGrace
}

// awaitsFirstProbe reports a static pod whose kubelet has just restarted. That calls it unready until its
// startup probe has run, which kubeadm has every 10 s. The control plane is probed directly meanwhile.
func awaitsFirstProbe(c *cluster.Cluster, pod *evidence.Pod) bool {
	h := c.Host(pod.Node)
	if h == nil || pod.OwnerKind != "Node" {
		return false
	}
	kubelets := cluster.Processes(h, "kubelet")
	return len(kubelets) > 0 && h.Now.Sub(kubelets[0].Started) < 15*time.Second
}

var volumeGone = regexp.MustCompile(`(?:configmap|secret) "[^"]+" not found|hostPath type check failed|non-existent \w+ key`)

// startedSince reports whether the runtime has just started a later run than the one that the API tells of.
// After an outage of the API, a kubelet posts its pods' status some 10 s late.
func startedSince(c *cluster.Cluster, pod *evidence.Pod, s evidence.ContainerStatus) bool {
	h := c.Host(pod.Node)
	return h != nil && slices.ContainsFunc(h.Containers, func(k evidence.Container) bool {
		same := k.Namespace == pod.Namespace && k.Pod == pod.Name && k.Name == s.Name
		age := h.Now.Sub(k.Created)
		// A container that crashes in a loop runs too, but only for a moment.
		return same && k.State == "running" && k.Attempt > s.Restarts && age > SettleGrace && age < StartingGrace
	})
}

// ContainerFails reports a container that cannot start or keeps ending. One exit may be a restart on purpose.
func ContainerFails(s evidence.ContainerStatus) bool {
	switch s.State {
	case "waiting":
		return s.Reason != "" && s.Reason != "ContainerCreating" && s.Reason != "PodInitializing"
	case "terminated":
		return s.ExitCode != 0 && s.Restarts > 0
	}
	return false
}

// ContainerState words a container's state.
func ContainerState(s evidence.ContainerStatus) string {
	text := fmt.Sprintf("container %s is %s", s.Name, s.State)
	if s.State == "running" {
		text += " but not ready"
	}
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return text
}

// ContainerTrouble adds the end of its log.
func ContainerTrouble(s evidence.ContainerStatus) string {
	text := ContainerState(s)
	if len(s.Log) > 0 {
		return text + ": " + s.Log[len(s.Log)-1]
	}
	return strings.TrimSuffix(text+": "+s.Message, ": ")
}

// PodLogLine returns the last line that matches in the logs of a pod's containers that are down.
// One that crashes in a loop may be caught in the moment that it runs, or with its log out of the API's reach.
func PodLogLine(c *cluster.Cluster, pod *evidence.Pod, pattern *regexp.Regexp) string {
	if pod == nil {
		return ""
	}
	for _, s := range pod.Containers {
		if s.Ready && (s.ExitCode == 0 || c.Taken.Sub(s.Started) > SettleGrace) {
			continue
		}
		var ended evidence.Container
		if h := c.Host(pod.Node); h != nil && s.ExitCode != 0 {
			for _, k := range h.Containers {
				if k.Pod == pod.Name && k.Name == s.Name && k.State == "exited" && k.Created.After(ended.Created) {
					ended = k
				}
			}
		}
		if line := LastMatch(slices.Concat(ended.Log, s.Log), pattern); line != "" {
			return line
		}
	}
	return ""
}

// CrashLogLine returns the last line that matches, from a container of that name whose latest run on the machine has ended.
func CrashLogLine(h *evidence.Host, name string, pattern *regexp.Regexp) string {
	var latest *evidence.Container
	for i := range h.Containers {
		k := &h.Containers[i]
		if strings.HasSuffix(k.Name, name) && (latest == nil || k.Created.After(latest.Created)) {
			latest = k
		}
	}
	if latest == nil || latest.State != "exited" {
		return ""
	}
	return LastMatch(latest.Log, pattern)
}

// LastMatch returns the last line of a log that matches, or nothing.
func LastMatch(log []string, pattern *regexp.Regexp) string {
	for _, line := range slices.Backward(log) {
		if pattern.MatchString(line) {
			return line
		}
	}
	return ""
}

// LatestWarnings holds, by UID, each object's latest event of one reason, or with none of any.
func LatestWarnings(c *cluster.Cluster, reason string) map[string]evidence.Event {
	return cluster.Memo(c, "warnings/"+reason, func() map[string]evidence.Event {
		latest := map[string]evidence.Event{}
		// A kubelet's events give a static pod's hash as its UID, and not the UID that the API has for it.
		static := map[[2]string]*evidence.Pod{}
		for pod := range c.EachPod() {
			if pod.OwnerKind == "Node" {
				static[[2]string{pod.Namespace, pod.Name}] = pod
			}
		}
		for _, e := range c.Objects().Events {
			if pod := static[[2]string{e.Namespace, e.Name}]; pod != nil && e.Kind == "Pod" && !e.Last.Before(pod.Created) {
				e.UID = pod.UID
			}
			if (reason == "" || e.Reason == reason) && !e.Last.Before(latest[e.UID].Last) {
				latest[e.UID] = e
			}
		}
		return latest
	})
}

const (
	// StartingGrace is how long a pod or a node may take to come up before that is a symptom.
	StartingGrace = 30 * time.Second
	// SchedulingGrace is shorter, since placing a pod involves no node.
	SchedulingGrace = 10 * time.Second
)

// SettleGrace is how long a new sandbox, process or object may take to be set up. The parts
// of the evidence are not read at one instant, so younger ones prove nothing.
const SettleGrace = 3 * time.Second
