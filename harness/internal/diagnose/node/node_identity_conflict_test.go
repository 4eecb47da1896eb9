package node

import (
	"slices"
	"strings"
	"testing"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/rule"
	"github.com/unkind/unkind/harness/internal/diagnose/ruletest"
	"github.com/unkind/unkind/harness/internal/evidence"
)

func TestMachinesThatShareANodesName(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(first, second *evidence.Host)
		found  bool
	}{
		{"two clones", func(_, _ *evidence.Host) {}, true},
		{"one machine that is listed twice", func(first, second *evidence.Host) { second.Links = first.Links }, false},
		{"a replaced machine, whose kubelet is off", func(_, second *evidence.Host) { second.Processes = nil }, false},
	} {
		ev := ruletest.Must(ruletest.Load("healthy"))
		first, second := &ev.Hosts[1], &ev.Hosts[2]
		second.Hostname, second.Certs = first.Hostname, first.Certs
		second.Processes = first.Processes
		tc.change(first, second)
		findings := ruletest.Findings(cluster.Of(ev), []*rule.Rule{nodeIdentityConflict})
		found := len(findings) == 1 && slices.Equal(findings[0].Nodes, []string{first.Name, second.Name}) &&
			strings.Contains(findings[0].Evidence[0], "both run a kubelet as the node "+first.Name)
		if found != tc.found || !tc.found && len(findings) > 0 {
			t.Errorf("%s: got %+v", tc.name, findings)
		}
	}
}
