// Package upstream is the DNS server that stands for the world outside a sealed lab.
package upstream

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	// Zone holds the outside names; every name in it has an address.
	Zone = "example.test."
	// APIName leads to the API servers that pass their health checks.
	APIName = "api.lab.test."
	// ServersFile is in the control folder, and lists the API servers' addresses. A
	// file named after one of the server's own addresses holds the way in which
	// it misbehaves there: servfail, refused or silent.
	ServersFile = "api-servers"
	// MirrorName is the mirror's own name.
	MirrorName = "mirror.lab.test."
	// MirrorFile is in the control folder too, and holds the mirror's address in a lab that has one.
	MirrorFile = "mirror"

	ttl = 5
)

// outside is in a range kept for documentation. Nothing ever connects to it.
var outside = netip.MustParseAddr("192.0.2.10")

// Serve answers on port 53 of each address until ctx ends, and calls ready once it listens.
func Serve(ctx context.Context, control string, addresses []string, ready func()) error {
	pool := &pool{}
	go pool.watch(ctx, filepath.Join(control, ServersFile))
	failed := make(chan error, 2*len(addresses))
	for _, address := range addresses {
		handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			fault, _ := os.ReadFile(filepath.Join(control, address)) // no file, no fault
			text, _ := os.ReadFile(filepath.Join(control, MirrorFile))
			mirror, _ := netip.ParseAddr(string(text)) // no file, no mirror
			if reply := answer(query, strings.TrimSpace(string(fault)), pool.serving(), mirror); reply != nil {
				_ = w.WriteMsg(reply) // a client that left needs no answer
			}
		})
		udp, err := net.ListenPacket("udp", net.JoinHostPort(address, "53"))
		if err != nil {
			return err
		}
		tcp, err := net.Listen("tcp", net.JoinHostPort(address, "53"))
		if err != nil {
			return err
		}
		go func() { failed <- dns.ActivateAndServe(nil, udp, handler) }()
		go func() { failed <- dns.ActivateAndServe(tcp, nil, handler) }()
	}
	ready()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Public reports whether a name could be one of the internet's.
func Public(name string) bool {
	labels := dns.SplitDomainName(strings.ToLower(name))
	private := []string{"arpa", "example", "internal", "invalid", "lan", "local", "localdomain", "localhost", "svc", "test"}
	_, notAnAddress := netip.ParseAddr(strings.TrimSuffix(name, "."))
	return len(labels) > 1 && !slices.Contains(private, labels[len(labels)-1]) && notAnAddress != nil
}

// Mirrored reports whether a name leads to the mirror.
func Mirrored(name string) bool {
	return Public(name) || dns.CanonicalName(name) == MirrorName
}

// answer returns nil for no reply at all.
func answer(query *dns.Msg, fault string, apiServers []netip.Addr, mirror netip.Addr) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	switch {
	case fault == "silent":
		return nil
	case fault == "servfail":
		return reply.SetRcode(query, dns.RcodeServerFailure)
	case fault == "refused", len(query.Question) != 1:
		return reply.SetRcode(query, dns.RcodeRefused)
	}
	question := query.Question[0]
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: ttl}
	var addresses []netip.Addr
	switch name := strings.ToLower(question.Name); {
	case name == "." && question.Qtype == dns.TypeNS:
		reply.Answer = []dns.RR{&dns.NS{Hdr: header, Ns: "ns." + Zone}}
		return reply
	case name == APIName:
		addresses = apiServers
	case dns.IsSubDomain(Zone, name):
		addresses = []netip.Addr{outside}
	case mirror.IsValid() && Mirrored(name):
		addresses = []netip.Addr{mirror}
	}
	if len(addresses) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	if len(addresses) == 0 || question.Qtype != dns.TypeA {
		// The SOA tells caches how long to keep the negative answer.
		soa := dns.RR_Header{Name: ".", Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: ttl}
		reply.Ns = []dns.RR{&dns.SOA{Hdr: soa, Ns: "ns." + Zone, Mbox: "lab." + Zone, Serial: uint32(time.Now().Unix()), Minttl: ttl}}
		return reply
	}
	for _, address := range addresses {
		reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: address.AsSlice()})
	}
	return reply
}
