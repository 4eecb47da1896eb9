package explain

import (
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/evidence/redact"
	"github.com/unkind/unkind/harness/internal/explain/failure"
)

// strength is how much a sign says about its causes.
type strength int

const (
	// hint is a setting or warning that healthy clusters have too. It only
	// lifts a cause that something else has made a candidate.
	hint strength = iota
	// vague is a failure that nearly any fault brings. It counts only when nothing stronger was seen.
	vague
	// symptom is a failure with several causes, listed most common first.
	symptom
	// lead is a failure that usually has its first cause, and at times one of the others.
	lead
	// state is the cause itself on show. It is confirmed by a failure that it would bring.
	state
	// proof has one cause.
	proof
)

// sign is a row of the rule tables: something that a log says, and what that means.
type sign struct {
	strength strength
	causes   []string
	// means is a sentence for the operator.
	means string
	seen  *pattern
	// with must be seen as well, anywhere in the text, and without must not.
	with, without *pattern
	// notAfter is a failure that itself brings the sign about, as a first try leaves files for the second.
	notAfter *pattern
	// until marks recovery: the sign is history if that comes after its last sighting.
	until *pattern
	// follows are further causes that account for the sign once they are confirmed.
	follows []string
	// next is the command that tells the causes apart. The default is each cause's own.
	next string
}

// clue is a sign, or the outcome of a join, with the lines that it rests on.
type clue struct {
	sign
	hits []hit
}

// onlyWarns reports that the clue rests on warnings alone, so that it can confirm nothing.
func (c clue) onlyWarns() bool {
	return !slices.ContainsFunc(c.hits, func(h hit) bool { return !h.warned })
}

// A join compares values from different lines.
type join func(sightings) []clue

// diagnoseCommand is for the faults that look the same until packets are sent.
const diagnoseCommand = "unkind diagnose --kubeconfig KUBECONFIG --inventory INVENTORY"

var (
	signs = slices.Concat(nodeSigns, controlPlaneSigns, etcdSigns, cniSigns, networkSigns, dnsSigns, schedulingSigns, addonSigns,
		installerSigns)
	joins = []join{
		etcdAddresses, apiEndpoint, bridgeAgainstPodCIDR, bridgeAgainstTunnel, podsAgainstPodCIDR, cniAgainstPodCIDR, stockFlannel,
		podCIDROverlap,
		pluginAgainstPods, rivalConfigurations, cniAgainstNodes, tunnelMTU, resolverAgainstService, nodeAddresses, nodeNames, cgroupDrivers,
		taintedNodes, advertiseAgainstLinks,
	}
)

func of(causes ...string) []string { return causes }

// joined is the outcome of a join, whose sentence may hold values from the log.
func joined(s strength, causes []string, means string, hits ...hit) []clue {
	return []clue{{sign{strength: s, causes: causes, means: redact.Text(means)}, hits}}
}

// cluesIn returns what the sightings say that still holds at the end of the text.
func cluesIn(seen sightings, end failure.Ending) []clue {
	forgetPassed(seen, end.Passed)
	forgetSuccessfulRuns(seen)
	var clues []clue
	for _, s := range signs {
		standing := seen.standing(s.seen, s.until)
		if standing == nil || s.with != nil && seen[s.with] == nil || seen[s.without] != nil {
			continue
		}
		if earlier := seen[s.notAfter]; earlier != nil && earlier.first < seen[s.seen].first {
			continue
		}
		first := max(0, slices.IndexFunc(standing, func(h hit) bool { return !h.warned }))
		c := clue{s, []hit{standing[first]}}
		if s.with != nil {
			c.hits = append(c.hits, seen[s.with].hits[0])
		}
		if c.onlyWarns() {
			c.strength = min(c.strength, lead)
		}
		clues = append(clues, c)
	}
	for _, j := range joins {
		clues = append(clues, j(seen)...)
	}
	if confirmedBy(clues) != nil {
		return clues
	}
	if kind, ok := endingClue(end); ok &&
		(kind.strength == proof || !slices.ContainsFunc(clues, func(c clue) bool { return c.strength == lead })) {
		clues = append(clues, kind)
	}
	// A list of guesses adds nothing to an error that gives its own reason.
	if end.SaysWhy || end.OtherSaysWhy {
		clues = slices.DeleteFunc(clues, func(c clue) bool { return c.strength == vague })
	}
	return clues
}

// standing returns the hits of p that no recovery came after. A hit that
// captured a name needs a recovery that captured the same.
func (s sightings) standing(p, recovery *pattern) []hit {
	var hits []hit
	for _, h := range s.hits(p) {
		undoes := func(r hit) bool {
			return r.last >= h.last && (r.values == nil || h.values == nil || strings.HasPrefix(r.value(), h.value()))
		}
		undoesNearby := func(r hit) bool { return r.paste == h.paste && undoes(r) }
		if recovery == nil || !slices.ContainsFunc(s.hits(recovery), undoes) && !slices.ContainsFunc(s.hits(recovery.nearby), undoesNearby) {
			hits = append(hits, h)
		}
	}
	return hits
}
