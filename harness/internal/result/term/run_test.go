package term

import (
	"testing"

	"github.com/unkind/unkind/harness/internal/result"
)

func TestAnInstallersFailureComesFirst(t *testing.T) {
	const why = `the installer failed in task "Join" on worker1: non-zero return code`
	run := result.Run{
		Scenario: "healthy", CNI: "flannel", DNS: "coredns", Seed: 1, Verdict: result.Failed, Reason: "install: " + why,
		Phases: []result.Phase{{Name: "install", Verdict: result.Failed, Reason: why}}, Shielded: []string{"worker1: swapoff -a"},
		Hooks: []result.Hook{{Name: "installer", ExitCode: 2, Output: "timings\n",
			Failure: &result.Symptom{Task: "Join", Node: "worker1", Detail: "non-zero return code\nport 10250 is in use"}}},
	}
	wantOutput(t, printed(Run, run), `
healthy failed at install (flannel/coredns, seed 1)
   Task      Join
   Host      worker1
   Message   non-zero return code
             port 10250 is in use

   Hook      installer exited with 2 after 0.0 s
   Output    timings
   Shielded  - worker1: swapoff -a
`)
	wantWords(t, printed(Grid, result.Report{Runs: []result.Run{run}}),
		"seed 1 Task Join Host worker1 Message non-zero return code port 10250 is in use", "Shielded - worker1: swapoff -a")
}

func TestAFailedUpgradeKeepsItsHintAndNamesItsCause(t *testing.T) {
	const why = "the upgrade failed in task \"Pull\" on cp1: no luck\nthe mirror lacked a file"
	run := result.Run{
		Scenario: "installer-upgrade", CNI: "flannel", DNS: "coredns", Seed: 1, Verdict: result.Failed, Reason: "upgrade: " + why,
		Phases:   []result.Phase{{Name: "upgrade", Verdict: result.Failed, Reason: why}},
		Hooks:    []result.Hook{{Name: "upgrade", ExitCode: 2, Failure: &result.Symptom{Task: "Pull", Node: "cp1", Detail: "no luck"}}},
		Findings: []result.Finding{{Cause: "runtime-stopped", Nodes: []string{"cp1"}, Confidence: result.Confirmed, Summary: "It is off."}},
	}
	wantWords(t, printed(Grid, result.Report{Runs: []result.Run{run}}),
		"Task Pull Host cp1 Message no luck the mirror lacked a file Cause runtime-stopped on cp1 (confirmed): It is off.")
}
