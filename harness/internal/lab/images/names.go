package images

import (
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/unkind/unkind/harness/internal/lab/pins"
)

// Names are the pod images that a node image holds beside kubeadm's own.
type Names struct {
	Shell         string `json:"shell"`
	Sample        string `json:"sample"`
	Kubectl       string `json:"kubectl"`
	Flannel       string `json:"flannel"`
	FlannelPlugin string `json:"flannelPlugin"`
	Dnsmasq       string `json:"dnsmasq"`
}

// ownRegistry starts the names of unkind's own pod images, which bare nodes pull. A name under .local would not do:
// systemd-resolved asks no DNS server for one.
const ownRegistry = mirrorHost + "/"

// builtNames names the pod images of build mode. Debian's busybox goes by the name of
// smoke's default image, so that `unkind smoke --kubeconfig` works in a sealed lab.
func builtNames() Names {
	own := func(image string) string { return ownRegistry + image + ":built" }
	return Names{Shell: pins.Get().Images.Shell, Kubectl: own("kubectl"), Flannel: own("flannel"),
		FlannelPlugin: own("flannel-cni-plugin"), Dnsmasq: own("dnsmasq")}
}

// upstream names the pod images that go with a version of Kubernetes, such as 1.35 or 1.35.2.
func upstream(version string) Names {
	// kubectl works one minor version to either side, and the nearest pinned one is sure to have an image.
	i, minor := pins.Get().Images, nearestPin(version).Minor
	return Names{Shell: i.Shell, Kubectl: i.Kubectl + ":v" + minor + ".0", Flannel: i.Flannel, FlannelPlugin: i.FlannelPlugin,
		Dnsmasq: i.DnsmasqNanny}
}

func nearestPin(version string) pins.Kubernetes {
	all := pins.Get().Kubernetes
	nearest := all[len(all)-1]
	for _, k := range slices.Backward(all) {
		if semver.Compare("v"+k.Minor, semver.MajorMinor("v"+version)) <= 0 {
			nearest = k
		}
	}
	return nearest
}

// CoreDNS names the image that goes with a version of Kubernetes, for a node that has no kubeadm to ask.
func CoreDNS(version string) string {
	return "registry.k8s.io/coredns/coredns:" + nearestPin(strings.TrimPrefix(version, "v")).With["coredns"]
}

func (n Names) core() []string {
	return []string{n.Shell, n.Kubectl, n.Flannel, n.FlannelPlugin, n.Dnsmasq}
}

func kubeDNSImages() []string {
	i := pins.Get().Images
	return []string{i.KubeDNS, i.DnsmasqNanny, i.DNSSidecar}
}
