package explain

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unkind/unkind/harness/internal/result"
)

func TestFailureIsFoundFarAboveTheRecap(t *testing.T) {
	const failed = `TASK [etcd : Look for a cluster] ****
fatal: [cp1]: FAILED! => {"msg": "no cluster yet"}
...ignoring
TASK [node : Join] ****
fatal: [w1]: FAILED! => {"cmd": ["kubeadm", "join", "--token", "k3x9ab.s3cr3ts3cr3t0123"], "msg": "non-zero return code", "rc": 1, ` +
		`"stderr": "cannot open \"/etc/x\"\nno luck", "stderr_lines": ["cannot open \"/etc/x\"", "no luck"], "stdout": ""}
`
	rest := strings.Repeat("TASK [apps : Deploy] ****\nok: [cp1]\n", 200) +
		"PLAY RECAP ****\ncp1 : ok=9 changed=1 unreachable=0 failed=0\nw1 : ok=3 changed=0 unreachable=0 failed=1\n" +
		"node : Stop if the kernel is too old ------------------ 12.01s\n"
	got := explain(t, failed+rest).Failure
	want := &result.Symptom{
		Kind: "install-failed", Task: "node : Join", Node: "w1",
		Detail: "cannot open \"/etc/x\"\nno luck\ncommand: kubeadm join --token k3x9ab.REDACTED",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := explain(t, "TASK [apps : Deploy] ****\nok: [cp1]\n").Failure; got != nil {
		t.Errorf("got %+v from a log with no failure", got)
	}
}

func TestAFailureStartsWithItsErrorAndKeepsItsWarnings(t *testing.T) {
	got := explain(t, `TASK [Init] ****
fatal: [cp1]: FAILED! => {"rc": 1, "stderr": "W0102 03:04:05.000006 7 utils.go:69] Another value is recommended\n`+
		`\t[WARNING Swap]: swap is on\nerror execution phase upload-config: no luck"}
`).Failure
	lines := strings.Split(got.Detail, "\n")
	if len(lines) != 3 || lines[0] != "error execution phase upload-config: no luck" {
		t.Errorf("got %q", lines)
	}
}

func TestAKeyInWhatACommandPrintedIsNoPartOfItsResult(t *testing.T) {
	got := explain(t, `TASK [Wait] ****
fatal: [cp1]: FAILED! => {"msg": "", "rc": 0, "stdout": "{\n  \"message\": \"no network\",\n  \"reason\": \"NotReady\"\n}"}
`).Failure
	if !strings.HasPrefix(got.Detail, "{\n\"message\": \"no network") {
		t.Errorf("got %q", got.Detail)
	}
}
