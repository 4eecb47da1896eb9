//go:build cluster

package acceptance

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unkind/unkind/harness"
	"github.com/unkind/unkind/harness/internal/lab/online"
	"github.com/unkind/unkind/harness/internal/probe/mirror"
	. "github.com/unkind/unkind/harness/matchers"
)

// withExample runs a scenario with the example's playbooks. The mutation is added to each of the commands that it names.
func withExample(ctx context.Context, scenario, nodes, commands, mutation string) harness.Result {
	GinkgoHelper()
	args := []string{scenario, "--nodes", nodes}
	playbooks := map[string]string{"installer": "fixed.yml", "scale": "fixed.yml", "upgrade": "upgrade.yml", "reset": "reset.yml"}
	for flag, playbook := range playbooks {
		command := `ansible-playbook -i "$UNKIND_INVENTORY" '` + example("kubeadm/"+playbook) + "' "
		if slices.Contains(strings.Split(commands, ","), flag) {
			command += mutation
		}
		args = append(args, "--"+flag, command)
	}
	_, run, _ := runOne(ctx, args...)
	return run
}

var _ = Describe("the installer tier", Label("tools"), func() {
	It("takes the example from bare nodes, through a mirror that fails, to a cluster that works", limit, func(ctx SpecContext) {
		run := withExample(ctx, "installer-flaky-mirror", "bare", "", "")
		Expect(run).To(HavePassed())
		Expect(phase(run, "install").Detail).To(ContainSubstring("met the fault"))
	})

	It("takes a clear refusal, and shows the failing task first when none was allowed", limit, func(ctx SpecContext) {
		Expect(withExample(ctx, "installer-range-overlap", "prepared", "", "")).To(HavePassed())
		run := withExample(ctx, "installer-flaky-mirror", "bare", "installer", "-e download_retries=0")
		Expect(run.Verdict).To(Equal(harness.Failed))
		Expect(run.Reason).To(MatchRegexp(`^install: the installer failed in task "Download" on lab-\S+: .*503`))
	})

	table, err := os.ReadFile("../../docs/examples/kubeadm/mutations.tsv")
	if err != nil {
		panic(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		scenario, nodes, commands, mutation, reason := cells[0], cells[1], cells[2], cells[3], cells[4]
		It("passes "+scenario+" with the reference installer", Label("slow", "reference"), limit, func(ctx SpecContext) {
			_, run, _ := runOne(ctx, scenario)
			Expect(run).To(HavePassed())
		})
		It("passes "+scenario+" with the example", Label("slow", "example"), limit, func(ctx SpecContext) {
			Expect(withExample(ctx, scenario, nodes, "", "")).To(HavePassed())
		})
		It("fails "+scenario+" with "+mutation, Label("slow", "mutation"), limit, func(ctx SpecContext) {
			run := withExample(ctx, scenario, nodes, commands, mutation)
			Expect(run.Verdict).To(Equal(harness.Failed))
			Expect(run.Reason).To(MatchRegexp("(?s)" + reason))
		})
	}
})

var _ = Describe("a bare node", func() {
	// onNode runs a script as the installer of a lab with one machine. The installer then gives up.
	onNode := func(ctx context.Context, script string, args ...string) harness.Result {
		installer := binary + ` exec "$UNKIND_LAB" cp1 -- bash -e <` + writeFile("script", script) + "; exit 1"
		_, run, _ := runOne(ctx, append([]string{"installer-control-planes-only", "--nodes", "bare", "--installer", installer}, args...)...)
		Expect(run.Hooks).To(HaveLen(1))
		return run
	}

	// What would harm this machine if the shield failed is tried in `make test-vm`.
	It("has nothing of Kubernetes, gets packages from the mirror, and lists what it only seemed to do", limit, func(ctx SpecContext) {
		run := onNode(ctx, `
			if type kubelet kubeadm containerd crictl runc; then exit; fi
			test ! -e /etc/kubernetes
			apt-get -qq update && apt-get -qq install socat </dev/null >/dev/null
			modprobe no_such_module
			swapoff /no/such/file
			sysctl -w "vm.swappiness=$(sysctl -n vm.swappiness)"
			echo all done`)
		Expect(run.Hooks[0].Output).To(ContainSubstring("all done"))
		Expect(run.Shielded).
			To(ContainElements("cp1: modprobe no_such_module", "cp1: swapoff /no/such/file", HavePrefix("cp1: sysctl vm.swappiness=")))
	})

	It("gets what the mirror lacks only with --online, and from then on sealed", limit, func(ctx SpecContext) {
		address := "http://files.example.org" + GinkgoT().TempDir()
		// The world is this server, which unkind takes for its proxy. It has one file, as all that it serves is recorded.
		world := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.String() != address {
				http.NotFound(w, r)
				return
			}
			DeferCleanup(os.Remove, filepath.Join(online.Shelf(), mirror.Key(r.URL)))
			_, _ = io.WriteString(w, "the tool")
		}))
		DeferCleanup(world.Close)
		fetch := "curl --fail --silent --show-error " + address

		Expect(onNode(ctx, fetch).Reason).To(ContainSubstring("the mirror lacked " + address))
		GinkgoT().Setenv("HTTP_PROXY", world.URL)
		Expect(onNode(ctx, fetch, "--online").Hooks[0].Output).To(ContainSubstring("the tool"))
		world.Close()
		Expect(onNode(ctx, fetch).Hooks[0].Output).To(ContainSubstring("the tool"))
	})
})
