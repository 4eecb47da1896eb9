package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unkind/unkind/harness/internal/lab/install"
	"github.com/unkind/unkind/harness/internal/lab/kubespray"
	"github.com/unkind/unkind/harness/internal/result"
	"github.com/unkind/unkind/harness/internal/scenario"
)

// judgesInstaller reports whether the installer is what is under test, rather than diagnosis and repair.
func (r *Run) judgesInstaller() bool {
	s := r.scenario
	if !r.runner.foreign() {
		return s.Installer != nil && s.Symptom == nil
	}
	return s.Installer != nil || !slices.ContainsFunc(s.Fault, func(step scenario.Step) bool { return step.When != scenario.BeforeInstall })
}

func (r *Run) wantedOfInstaller() scenario.Installer {
	if r.scenario.Installer == nil {
		return scenario.Installer{Outcome: scenario.Copes}
	}
	return *r.scenario.Installer
}

// The shell's codes for a command that never ran, which is no verdict on the installer.
const (
	cannotExecute   = 126
	commandNotFound = 127
)

// perform has the installer under test do one of its jobs.
func (r *Run) perform(ctx context.Context, a action, env ...string) error {
	if r.runner.foreign() {
		return r.performByHook(ctx, a, env)
	}
	var err error
	switch in := r.env.Installer; a {
	case upgrades:
		err = in.Upgrade(ctx)
	case resets:
		err = in.Reset(ctx)
	default:
		in.Rewind()
		err = in.Until(ctx, scenario.AfterInstall)
	}
	if err != nil {
		return refusal{err, err.Error(), err.Error()}
	}
	return nil
}

func (r *Run) performByHook(ctx context.Context, a action, env []string) error {
	given, err := r.installerEnvironment(ctx)
	if err != nil {
		return machineError{err}
	}
	defer r.env.Lab.FollowKubeconfig(ctx)()
	c, err := r.runHook(ctx, string(a), r.runner.commandFor(a), append(given, env...)...)
	switch {
	case err != nil || c.ExitCode == 0:
		return err
	case c.ExitCode == cannotExecute || c.ExitCode == commandNotFound:
		return machineError{c.failure()}
	}
	return r.refusalOf(ctx, c)
}

func (r *Run) installerEnvironment(ctx context.Context) (env []string, err error) {
	l, in := r.env.Lab, r.env.Installer
	if _, err := l.OpenAccess(ctx); err != nil {
		return nil, err
	}
	if checkout := r.runner.checkout; checkout != nil {
		env, err = checkout.Ansible(ctx, r.runner.Images.Settled(ctx).Mode, l.Dir())
		err = errors.Join(err, kubespray.WriteVariables(l, in))
	}
	if l.HasMirror() {
		env = append(env, in.Downloads()...)
	}
	env = append(env, r.job.Cell.Variables("UNKIND_")...)
	network, unusable := in.CNIManifest(ctx)
	cni, dns := filepath.Join(l.Dir(), "cni.yaml"), filepath.Join(l.Dir(), "dns.yaml")
	return append(env, "UNKIND_KUBERNETES="+in.Version(), "UNKIND_API_HOST="+in.APIHost(), "UNKIND_SAMPLE_IMAGE="+l.Node.Names.Shell,
			"UNKIND_POD_CIDR="+in.PodCIDR, "UNKIND_SERVICE_CIDR="+install.ServiceCIDR, "UNKIND_CLUSTER_DNS="+in.ClusterDNS(),
			"UNKIND_CNI_MANIFEST="+cni, "UNKIND_DNS_MANIFEST="+dns),
		errors.Join(err, unusable, os.WriteFile(cni, []byte(network), 0o600), os.WriteFile(dns, []byte(in.DNSManifest()), 0o600))
}

func (r *Run) install(ctx context.Context) outcome {
	want := r.wantedOfInstaller()
	if want.Workflow == scenario.Interrupt {
		if err := r.interruptInstaller(ctx); err != nil {
			return halted(result.Inconclusive, err)
		}
	}
	err := r.perform(ctx, installs)
	var refused refusal
	switch {
	case err == nil && want.Outcome == scenario.Refuses:
		return halted(result.Failed, errors.New("the installer was to refuse, and it reported success"))
	case err == nil:
		return r.coped(ctx)
	case !errors.As(err, &refused) || want.Outcome == scenario.Copes:
		return halted(result.Failed, err)
	case !matcher(want.Matches)(errors.New(refused.output)) || !matcher(want.Failure)(errors.New(refused.failure)):
		return halted(result.Failed, fmt.Errorf("%w\nthat is no clear refusal: the installer was to refuse with %q", err,
			cmp.Or(want.Failure, want.Matches)))
	}
	return passed("it refused clearly: " + refused.Error())
}

// coped is the outcome of an install that ended well. It proves nothing if it never met its fault.
func (r *Run) coped(ctx context.Context) outcome {
	r.installed = true
	if !r.scenario.FaultsMirror() {
		return passed("")
	}
	met, err := r.env.Lab.MirrorFaulted(ctx)
	if len(met) == 0 {
		return halted(result.Inconclusive, errors.Join(errors.New("the installer made no request that the mirror's fault matches"), err))
	}
	return passed(fmt.Sprintf("downloads that met the fault: %d", len(met)))
}

// asAsked holds a working cluster to what the installer was told: its machines, their addresses, the version and the pod CIDR.
func (r *Run) asAsked(ctx context.Context) error {
	in := r.env.Installer
	client, err := r.env.Lab.Target(ctx).Client()
	if err != nil {
		return err
	}
	nodes, nodesErr := client.Nodes(ctx)
	pods, podsErr := client.Pods(ctx, r.env.test.Namespace(), "")
	api, apiErr := client.Discovery().ServerVersion()
	if err := errors.Join(nodesErr, podsErr, apiErr); err != nil {
		return err
	}
	var errs []error
	checkVersion := func(what, version string) {
		if !strings.HasPrefix(version, in.Version()) {
			errs = append(errs, fmt.Errorf("%s is %s, and %s was asked for", what, version, in.Version()))
		}
	}
	checkVersion("the API server", api.GitVersion)
	for _, m := range r.env.Lab.Members() {
		own := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.Address.String()}
		if i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return slices.Contains(n.Status.Addresses, own) }); i < 0 {
			errs = append(errs, fmt.Errorf("no node has the address of %s, %s", m.Name, m.Address))
		} else {
			checkVersion("the kubelet of "+m.Name, nodes[i].Status.NodeInfo.KubeletVersion)
		}
	}
	for _, pod := range pods {
		if address, err := netip.ParseAddr(pod.Status.PodIP); err == nil && !netip.MustParsePrefix(in.PodCIDR).Contains(address) {
			return errors.Join(append(errs, fmt.Errorf("pod %s has the address %s, and %s was asked for", pod.Name, address, in.PodCIDR))...)
		}
	}
	return errors.Join(errs...)
}
