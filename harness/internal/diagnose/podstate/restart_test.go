package podstate_test

import (
	"testing"
	"time"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/podstate"
	"github.com/unkind/unkind/harness/internal/evidence"
)

func TestAStaticPodIsUnreadyUntilANewKubeletHasProbedIt(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for age, stuck := range map[time.Duration]bool{3 * time.Second: false, time.Minute: true} {
		kubelet := evidence.Process{Name: "kubelet", Argv: []string{"kubelet"}, Started: now.Add(-age)}
		c := cluster.Of(&evidence.Evidence{Taken: now, Hosts: []evidence.Host{{Name: "cp", Now: now, Processes: []evidence.Process{kubelet}}}})
		var pod evidence.Pod
		pod.Node, pod.OwnerKind = "cp", "Node"
		unready := evidence.ContainerStatus{Name: "etcd", State: "running", Started: now.Add(-time.Hour)}
		if got := podstate.ContainerStuck(c, &pod, unready); got != stuck {
			t.Errorf("under a kubelet of %s: stuck is %t", age, got)
		}
	}
}
