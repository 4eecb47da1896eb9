package diagnose

import (
	"slices"
	"strings"
	"testing"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/ruletest"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/result/cause"
	"github.com/unkind/unkind/harness/internal/sys/list"
)

func TestAnUnfinishedInstall(t *testing.T) {
	guess := result.Finding{Cause: cause.LeftoverInstallState, Confidence: result.Suspected}
	told := result.Finding{Cause: cause.SwapEnabled, Confidence: result.Confirmed}
	toldToo := result.Finding{Cause: cause.KubeletBadFlag, Confidence: result.Confirmed}
	for _, tc := range []struct {
		name, recording string
		fromLog         []result.Finding
		want            []string
	}{
		{"the machines displace a guess", "kubelet-bad-flag", []result.Finding{guess}, []string{cause.KubeletBadFlag}},
		{"what the log proves stays, once", "kubelet-bad-flag", []result.Finding{told, toldToo}, []string{cause.KubeletBadFlag, told.Cause}},
		{"a later step is no cause", "cni-not-installed", []result.Finding{guess}, []string{guess.Cause}},
		{"nothing is wrong", "healthy", nil, nil},
	} {
		findings, unexplained := Unfinished(ruletest.Must(ruletest.Load(tc.recording)), tc.fromLog)
		if got := list.Map(findings, func(f result.Finding) string { return f.Cause }); !slices.Equal(got, tc.want) || len(unexplained) > 0 {
			t.Errorf("%s: got %q and %v, want %q", tc.name, got, unexplained, tc.want)
		}
	}
}

func TestAnEtcdServiceThatAnInstallerCouldNotStart(t *testing.T) {
	for _, tc := range []struct {
		active, sub string
		shown       bool
	}{{"activating", "auto-restart", true}, {"failed", "failed", true}, {"inactive", "dead", false}} {
		ev := ruletest.Must(ruletest.Load("healthy"))
		h := &ev.Hosts[slices.IndexFunc(ev.Hosts, func(h evidence.Host) bool { return strings.HasSuffix(h.Name, "control-plane") })]
		h.Units = append(h.Units, evidence.Unit{Name: "etcd", Active: tc.active, Sub: tc.sub, Enabled: "enabled", Log: []string{
			`{"level":"fatal","msg":"discovery failed","error":"listen tcp 192.0.2.1:2380: bind: address already in use"}`,
			"etcd.service: Main process exited, code=exited, status=1/FAILURE",
		}})
		_, unexplained := Unfinished(ev, nil)
		shown := slices.ContainsFunc(unexplained, func(s result.Symptom) bool {
			lines := strings.Join(s.Evidence.List(), "\n")
			return s.Node == h.Name && strings.Contains(lines, "address already in use") && strings.Contains(lines, "etcd (process ")
		})
		if shown != tc.shown {
			t.Errorf("%s: got %+v", tc.active, unexplained)
		}
	}
}

func TestACrashingEtcdThatAnAPIServerMissesIsListedOnce(t *testing.T) {
	const fatal = `{"level":"fatal","msg":"failed to open database","error":"invalid database"}`
	ev := ruletest.Must(ruletest.Load("healthy-kubespray"))
	for h := range cluster.Of(ev).EachHost() {
		if u := cluster.Unit(h, cluster.Etcd); u != nil {
			u.Active, u.Sub, u.Log = "activating", "auto-restart", []string{fatal}
			h.Processes = slices.DeleteFunc(h.Processes, func(p evidence.Process) bool { return p.Name == cluster.Etcd })
		}
		for i, p := range h.Probes {
			if strings.Contains(p.To, ":2379") {
				h.Probes[i].Outcome, h.Probes[i].Status = evidence.Refused, 0
			}
		}
	}
	_, unexplained := Unfinished(ev, nil)
	shown := list.Filter(unexplained, func(s result.Symptom) bool {
		return strings.Contains(strings.Join(s.Evidence.List(), "\n"), "invalid database")
	})
	if len(shown) != 1 {
		t.Errorf("got %+v", unexplained)
	}
}
