package node

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/action"
	"github.com/unkind/unkind/harness/internal/diagnose/rule"
	"github.com/unkind/unkind/harness/internal/diagnose/stack"
	"github.com/unkind/unkind/harness/internal/diagnose/symptom"
	"github.com/unkind/unkind/harness/internal/evidence"
	"github.com/unkind/unkind/harness/internal/result/cause"
	"github.com/unkind/unkind/harness/internal/result/plan"
	"github.com/unkind/unkind/harness/internal/sys/list"
)

var nodeIdentityConflict = &rule.Rule{
	Cause:       cause.NodeIdentityConflict,
	Description: "The kubelet's node name is taken by another machine, or is not the name that its certificate was issued for.",
	Advice: "Give each machine its own stable host name. " +
		"After a rename, delete the old Node object, then reset the machine and join it again.",
	Command:  "hostname; openssl x509 -noout -subject -in /var/lib/kubelet/pki/kubelet-client-current.pem",
	Needs:    rule.Hosts,
	Stage:    plan.Kubelet,
	Explains: symptom.LossOfNode,
	Run:      findNodeIdentityConflict,
}

func findNodeIdentityConflict(c *cluster.Cluster, pass *rule.Pass) {
	findRenamed(c, pass)
	findNamesakes(c, pass)
}

// identity is the name that a running kubelet would go by, where that comes from, and the name in its certificate.
type identity struct {
	name, source, certified, certPath string
}

func identityOf(c *cluster.Cluster, h *evidence.Host) (id identity, known bool) {
	k := c.KubeletOf(h)
	cert := cluster.CertAt(h, c.KubeconfigAt(h, k.Kubeconfig).ClientCertificate)
	if k.Argv == nil || cert == nil {
		return id, false
	}
	id = identity{name: strings.ToLower(h.Hostname), source: "the host name", certPath: cert.Path}
	if given := cluster.FlagValue(k.Argv, "hostname-override"); given != "" {
		id.name, id.source = strings.ToLower(given), "--hostname-override"
	}
	subject, known := strings.CutPrefix(cert.Subject, "CN=system:node:")
	id.certified, _, _ = strings.Cut(subject, ",")
	return id, known
}

// findNamesakes finds kubelets that the API takes for one. The same machine may be listed twice, and then has the same addresses.
func findNamesakes(c *cluster.Cluster, pass *rule.Pass) {
	first := map[string]*evidence.Host{}
	for h := range c.EachHost() {
		id, known := identityOf(c, h)
		if !known || id.name != id.certified {
			continue
		}
		other := first[id.name]
		if other == nil {
			first[id.name] = h
		} else if hasAddressBeyond(h, other) {
			pass.Confirm(other.Name)
			pass.Confirm(h.Name, fmt.Sprintf("%s and %s both run a kubelet as the node %s, after %s", other.Target, h.Target, id.name, id.source))
		}
	}
	const fix = "Give each machine its own host name, then reset those that were renamed and join them again."
	if len(pass.Nodes) > 0 {
		pass.Repair(action.ByHand(pass.Nodes[len(pass.Nodes)-1], "Rename the machine", fix))
	}
	pass.Explains = symptom.LostWithNodes(c, pass.Nodes)
	pass.Report("Several machines share a node's name, so they overwrite its status and each runs its pods.", fix)
}

func hasAddressBeyond(h, other *evidence.Host) bool {
	return slices.ContainsFunc(h.Links, func(l evidence.Link) bool {
		return slices.ContainsFunc(l.Addresses, func(p netip.Prefix) bool {
			return p.Addr().IsGlobalUnicast() && cluster.LinkWith(other, p.Addr()) == nil
		})
	})
}

func findRenamed(c *cluster.Cluster, pass *rule.Pass) {
	const fix = "Give the kubelet --hostname-override with the name in its certificate, and restart it. To rename a node, reset " +
		"it and join it again."
	for _, h := range c.JoinedHosts() {
		// A kubelet keeps the name that it started with, and a cloud provider may give it another.
		id, known := identityOf(c, h)
		name, certified := id.name, id.certified
		if !known || name == certified {
			continue
		}
		refusal := stack.KubeletOn(h, `\"`+name+`\"`)
		if refusal == "" || c.Readiness(certified) == "True" && !strings.Contains(refusal, "forbidden") {
			continue
		}
		pass.Confirm(h.Name, fmt.Sprintf("%s: %s is %s, and %s is for the node %s", h.Name, id.source, name, id.certPath, certified), refusal)
		pass.Failing = true
		if c.Read("nodes") && c.Node(certified) == nil {
			pass.Doubt = "there is no Node " + certified + ", so the machine may be meant to have its new name"
		}
		flag := "--hostname-override=" + certified
		edits := list.Map(cluster.StoredKubeletFlagsNamed(h, "hostname-override"), func(f cluster.StoredFlag) action.FlagEdit {
			return action.FlagEdit{StoredFlag: f, New: flag}
		})
		if len(edits) == 0 {
			edits = addKubeletFlag(h, flag)
		}
		if len(edits) == 0 {
			pass.Repair(action.ByHand(h.Name, "Set "+flag, fix))
			continue
		}
		pass.Repair(action.EditFlags(h, "Set "+flag, "The API lets a kubelet act only as the node that its certificate names.", edits)...)
		pass.Repair(action.ReloadKubelet(c, h, "hostname")...)
	}
	pass.Explains = symptom.LostWithNodes(c, pass.Nodes)
	pass.Report("The kubelet on "+pass.Where()+" goes by another name than its certificate has, so the API refuses it.", fix)
}
