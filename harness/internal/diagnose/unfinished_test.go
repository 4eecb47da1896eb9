package diagnose

import (
	"slices"
	"testing"

	"github.com/unkind/unkind/harness/internal/diagnose/ruletest"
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
