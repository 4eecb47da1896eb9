package run

import (
	"errors"
	"testing"

	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/scenario"
)

func TestTheTierTellsARefusalFromAnErrorThatSharesAWord(t *testing.T) {
	for _, tc := range []struct {
		scenario, failure string
		clear             bool
	}{
		{"leftover-bridge", "a leftover cni0 is in the way", true},
		{"leftover-bridge", "Check the network: cni0 already exists", true},
		{"leftover-bridge", `plugin type="flannel" failed (add): failed to set bridge addr: "cni0" already has an IP address`, false},
		{"leftover-bridge", "cannot stat /proc/sys/net/bridge/bridge-nf-call-iptables", false},
		{"earlier-install", "Look for a kubelet's credentials: an earlier cluster is here", true},
		{"earlier-install", "[ERROR Port-6443]: Port 6443 is in use", true},
		{"earlier-install", "reset the machine first", true},
		{"earlier-install", "read tcp 192.0.2.1:4000: connection reset by peer", false},
		{"earlier-install", "timed out\n[WARNING FileAvailable--etc-kubernetes-kubelet.conf]: kubelet.conf already exists", false},
		{"duplicate-names", `a Node with name "debian" and status "Ready" already exists in the cluster`, true},
		{"duplicate-names", "/etc/kubernetes/kubelet.conf already exists", false},
		{"tunnel-blocked", "UDP port 8472 is closed on worker1", true},
		{"tunnel-blocked", `failed to set up sandbox "09c48472e92b"`, false},
		{"range-overlap", "that network overlaps 10.233.64.0/18", true},
		{"range-overlap", "the pod CIDR is in conflict with eth1", true},
		{"range-overlap", "containerd.io : Conflicts: runc", false},
	} {
		s, err := scenario.Load("installer-" + tc.scenario)
		if err != nil {
			t.Fatal(err)
		}
		if got := matcher(s.Installer.Failure)(errors.New(groundsOf(result.Symptom{Detail: tc.failure}))); got != tc.clear {
			t.Errorf("%s: %q counts as a clear refusal: %t", tc.scenario, tc.failure, got)
		}
	}
}
