package stack

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/unkind/unkind/harness/internal/cluster"
	"github.com/unkind/unkind/harness/internal/diagnose/phrase"
	"github.com/unkind/unkind/harness/internal/evidence"
)

// ownAddressFlags are the settings of a control plane's programs that give an address of their own machine.
var ownAddressFlags = []string{
	"advertise-address", "bind-address", "listen-client-urls", "listen-peer-urls", "listen-metrics-urls",
	"advertise-client-urls", "initial-advertise-peer-urls",
}

var dottedQuad = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b`)

// strayAddress names such a setting whose address the machine lacks. Behind NAT that may be meant, so it is no fault by itself.
func strayAddress(k *cluster.Component) string {
	for _, flag := range ownAddressFlags {
		for _, text := range dottedQuad.FindAllString(k.Stored.Get(flag), -1) {
			addr, err := netip.ParseAddr(text)
			if err == nil && addr.IsGlobalUnicast() && len(k.Host.Links) > 0 && cluster.LinkWith(k.Host, addr) == nil {
				return fmt.Sprintf("--%s has %s, which is no address of %s", flag, addr, k.Host.Name)
			}
		}
	}
	return ""
}

var listenURL = regexp.MustCompile(`//([^/,]+)`)

// squatter names another program that listens where a component which does not run is told to. It needs no log.
func squatter(k *cluster.Component) string {
	if k.Process != nil {
		return ""
	}
	wanted := []string{cmp.Or(k.Stored.Get("bind-address"), "0.0.0.0") + ":" + k.Stored.Get("secure-port")}
	for _, m := range listenURL.FindAllStringSubmatch(k.Stored.Get("listen-client-urls")+","+k.Stored.Get("listen-peer-urls"), -1) {
		wanted = append(wanted, m[1])
	}
	for _, text := range wanted {
		want, err := netip.ParseAddrPort(text)
		for _, l := range k.Host.Listeners {
			if at := l.Address.Addr(); err == nil && l.Protocol == "tcp" && l.Program != "" && l.Address.Port() == want.Port() &&
				(at == want.Addr() || at.IsUnspecified() || want.Addr().IsUnspecified()) {
				return holds(l)
			}
		}
	}
	return ""
}

var portTaken = regexp.MustCompile(`:(\d+): bind: address already in use`)

// portHolder names another program that has the port which the errors say is taken. It needs no settings.
func portHolder(h *evidence.Host, program string, errs []string) string {
	m := portTaken.FindStringSubmatch(strings.Join(errs, " "))
	for _, l := range h.Listeners {
		if m != nil && strconv.Itoa(int(l.Address.Port())) == m[1] && l.Program != "" && (l.Program != program || l.Unit != program) {
			return holds(l)
		}
	}
	return ""
}

func holds(l evidence.Listener) string {
	return fmt.Sprintf("%s (process %d) listens on %s", l.Program, l.PID, l.Address)
}

// Sockets says where a component listens and what set that, unless it listens on every address.
func Sockets(c *cluster.Cluster, k *cluster.Component) []string {
	var addresses []string
	for _, l := range k.Host.Listeners {
		if k.Process == nil || l.PID != k.Process.PID {
			continue
		}
		if l.Address.Addr().IsUnspecified() {
			return nil
		}
		addresses = append(addresses, l.Address.String())
	}
	if len(addresses) == 0 {
		return nil
	}
	return Lines(fmt.Sprintf("%s on %s listens only on %s", k.Program, k.Host.Name, phrase.List(addresses)),
		Named(FilesOf(c, k.Host, k.Program), " --bind-address"), Changes(c, k.Host, k.Program))
}
