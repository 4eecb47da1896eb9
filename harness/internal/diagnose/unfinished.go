package diagnose

import (
	"slices"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/rule"
	"github.com/unkind/unkind/harness/internal/diagnose/stack"
	"github.com/unkind/unkind/harness/internal/diagnose/symptom"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/result/cause"
)

// laterSteps are the causes that any cluster has until its installer gets that far.
var laterSteps = []string{
	cause.CNINotInstalled, cause.CNIBinariesMissing, cause.KubeProxyDown, cause.DNSBackendDown, cause.ControlPlaneTaint,
	cause.CloudProviderTaint, cause.KubeletCSRPending,
}

// Unfinished judges the machines of an install that failed, given the causes that its log points to. What was only not installed
// yet is left out, and so is all that lies above the API. A cause that is seen on the machines displaces the log's guesses.
func Unfinished(ev *evidence.Evidence, fromLog []result.Finding) (findings []result.Finding, unexplained []result.Symptom) {
	c := cluster.Of(ev)
	d := rule.Judge(c, areas...)
	seen := slices.DeleteFunc(d.Findings, func(f result.Finding) bool {
		return f.Confidence != result.Confirmed || slices.Contains(laterSteps, f.Cause)
	})
	findings = slices.Clone(seen)
	for _, f := range fromLog {
		same := func(other result.Finding) bool { return other.Cause == f.Cause }
		if len(seen) == 0 || f.Confidence == result.Confirmed && !slices.ContainsFunc(seen, same) {
			findings = append(findings, f)
		}
	}
	early := earlyServices(c)
	unexplained = slices.DeleteFunc(d.Unexplained, func(s result.Symptom) bool {
		sameService := func(other result.Symptom) bool { return other.Next == s.Next }
		return symptom.Layer(s.Kind) > symptom.Layer(symptom.APIUnreachable) || slices.ContainsFunc(early, sameService)
	})
	return findings, append(early, unexplained...)
}

// earlyServices are the runtime and etcd where they fail before their machine, or that etcd, is a part of any cluster.
func earlyServices(c *cluster.Cluster) (failing []result.Symptom) {
	for h := range c.EachHost() {
		for _, name := range []string{"containerd", cluster.Etcd} {
			u := cluster.Unit(h, name)
			if u == nil || u.Active == "inactive" || stack.UnitTrouble(h, u) == "" || name != cluster.Etcd && c.Joined(h) {
				continue
			}
			failing = append(failing, result.Symptom{
				Kind: symptom.ServiceDown, Node: h.Name, Detail: name + ".service on " + h.Name + " " + stack.UnitTrouble(h, u),
				Evidence: result.LinesOf(stack.WhyUnitFails(h, u)), Next: "journalctl -u " + name + " -n 50 --no-pager  # on " + h.Name,
			})
		}
	}
	return failing
}
