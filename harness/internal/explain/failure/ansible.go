package failure

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxResults bounds the failed results that are kept, and maxPassed the stretches that came to nothing.
	maxResults = 256
	maxPassed  = 4096
	// maxLead is how far into a line Ansible's own words may start, after those of Vagrant, Packer or a CI job.
	maxLead = 160
)

// Span is the places of a first and a last line.
type Span struct{ From, To int }

// result is one task's failure on one host.
type result struct {
	entry
	span Span
	// carriedOn says that the host ran later tasks, as it does after a rescue.
	carriedOn bool
}

// play follows Ansible.
type play struct {
	task string
	// began is the Reader's order when the task began, and runBegan when the playbook did.
	began, runBegan int
	results         []*result
	passed          []Span
	// open is the result that is being read.
	open *result
	text []byte
	// indented and sections say that the result is laid out as YAML or JSON over lines, or under headings such as STDERR:.
	indented, sections bool
	// quiet says that the line is output of a task that did not fail.
	quiet, recapped bool
}

var (
	heading   = regexp.MustCompile(`^(?i:TASK|RUNNING HANDLER|PLAY):? \[(.*)\]`)
	failedOn  = regexp.MustCompile(`^(?i:(?:fatal|failed): \[([^\] ]+)[^\]]*\](?:: (?:FAILED|UNREACHABLE)!| \(item=.*?\))? ?=>)`)
	failedBy  = regexp.MustCompile(`^(\S+) \| (?:FAILED|UNREACHABLE)!? (?:=>|\| rc=\d+ >>)`)
	passedOn  = regexp.MustCompile(`^(?:ok|changed|skipping): \[([^\] ]+)`)
	recapLine = regexp.MustCompile(`(\S+) ?: ok=\d+ changed=\d+ unreachable=(\d+) failed=(\d+)`)
	// openers are how Ansible's own lines start.
	openers = []string{
		"TASK [", "TASK: [", "RUNNING HANDLER [", "PLAY ", "fatal: [", "FATAL: [", "failed: [", "ok: [", "changed: [", "skipping: [",
		"...ignoring", "FAILED - RETRYING", "NO MORE HOSTS LEFT", "ERROR! ",
	}
)

// own returns the line from where Ansible's own words start, or nothing.
func own(line []byte) []byte {
	for i := range min(len(line), maxLead) {
		if i > 0 && isLower(line[i-1]|0x20) {
			continue
		}
		for _, opener := range openers {
			if line[i] == opener[0] && hasPrefix(line[i:], opener) {
				return line[i:]
			}
		}
	}
	return nil
}

// followPlay takes the line if it is Ansible's.
func (r *Reader) followPlay(l Line, h header, t traits) bool {
	p := &r.play
	if t.has(ansible) && (p.open == nil || l.Joint == Break && (!p.indented || !l.Indented) || bytes.HasSuffix(p.text, []byte("}"))) &&
		r.takeAnsible(l, h) {
		return true
	}
	if p.open != nil && p.extend(l, h) {
		p.open.span.To = r.lastPlace
		return true
	}
	p.close()
	p.quiet = p.quiet && (l.Joint != Break || l.Indented || len(l.Text) <= 1)
	return false
}

func (r *Reader) takeAnsible(l Line, h header) bool {
	p := &r.play
	text := own(l.Text)
	var failure, recap [][]byte
	switch {
	case text != nil:
		if failure = failedOn.FindSubmatch(text); failure == nil && hasPrefix(text, "failed: [") {
			return false // KubeKey's
		}
	case bytes.Contains(l.Text, []byte(" unreachable=")):
		recap = recapLine.FindSubmatch(l.Text)
	case bytes.Contains(l.Text[:min(len(l.Text), maxLead)], []byte(" | ")):
		failure, text = failedBy.FindSubmatch(l.Text), l.Text
		if failure == nil {
			return false
		}
	}
	if text == nil && recap == nil {
		return false
	}
	p.close()
	r.close()
	p.quiet, h.message = false, text
	switch {
	case failure != nil:
		r.order++
		e := entry{level: verdict, number: l.Number, order: r.order, count: 1, host: string(failure[1]), task: p.task, playbook: p.runBegan}
		p.open, p.text = &result{entry: e, span: Span{l.Place, r.lastPlace}}, append(p.text[:0], text[len(failure[0]):]...)
	case recap != nil:
		r.recap(l, string(recap[1]), string(recap[2]) == "0" && string(recap[3]) == "0")
	case hasPrefix(text, "...ignoring"):
		p.forgive(func(f *result) bool { return f.order > p.began })
		r.forgiveSince(p.began)
	case hasPrefix(text, "FAILED - "):
		r.begin(l.Number, h, warning, waiting)
		r.open.task, p.quiet = p.task, true
		r.close()
	case hasPrefix(text, "ERROR! "), bytes.EqualFold(text[:len("ok: [")], []byte("fatal")):
		r.begin(l.Number, h, verdict, traitsOf(r.words))
	default:
		r.takeProgress(text)
	}
	return true
}

// takeProgress reads a heading, or the result of a task that did not fail.
func (r *Reader) takeProgress(text []byte) {
	p := &r.play
	if m := heading.FindSubmatch(text); m != nil {
		if p.recapped {
			p.runBegan, p.recapped = r.order, false
		}
		p.task, p.began = string(m[1]), r.order
	} else if m := passedOn.FindSubmatch(text); m != nil {
		p.quiet = bytes.Contains(text, []byte(" =>"))
		for _, f := range slices.Backward(p.results) {
			if f.host == string(m[1]) {
				f.carriedOn = f.order <= p.began
				break
			}
		}
		if text[0] != 's' && r.order > p.began {
			for _, e := range r.entries {
				e.over = e.over || e.order > p.began && e.traits == waiting
			}
		}
	}
}

// recap takes Ansible's own word on whether a host failed.
func (r *Reader) recap(l Line, host string, passed bool) {
	p := &r.play
	p.recapped = true
	onHost := func(f *result) bool { return f.host == host }
	switch {
	case passed:
		p.forgive(onHost)
		if len(p.results) == 0 && p.task != "" {
			r.forgiveSince(p.runBegan)
		}
	case !slices.ContainsFunc(p.results, onHost):
		r.begin(l.Number, header{host: []byte(host), message: l.Text}, verdict, ended)
		r.close()
	}
}

func (r *Reader) forgiveSince(order int) {
	for _, e := range r.entries {
		e.over = e.over || e.order > order && (e.level != verdict || e.traits != ended)
	}
}

// forgive drops the results that did not end the play.
func (p *play) forgive(which func(*result) bool) {
	p.results = slices.DeleteFunc(p.results, func(f *result) bool {
		if which(f) && len(p.passed) < maxPassed {
			p.passed = append(p.passed, f.span)
		}
		return which(f)
	})
}

// extend adds a line to the open result, if it is part of it.
func (p *play) extend(l Line, h header) bool {
	closed := bytes.HasSuffix(bytes.TrimRight(p.text, "\n"), []byte("}"))
	switch {
	case l.Joint != Break, len(l.Text) == 0:
	case l.Indented && (p.indented || !closed):
		p.indented = true
	case section.Match(l.Text):
		p.sections = true
	case isPrompt(l.Text), !p.sections && (closed || h.stamped || p.indented && string(l.Text) != "}"):
		return false
	}
	p.text = appendLine(p.text, l.Text)
	return true
}

// close keeps the open result. The items of a loop make one result.
func (p *play) close() {
	f := p.open
	if f == nil {
		return
	}
	p.open, p.indented, p.sections = nil, false, false
	f.text = clip(messageOf(string(p.text)), maxMessage)
	if i := slices.IndexFunc(p.results, func(g *result) bool { return g.order > p.began && g.host == f.host }); i >= 0 && p.task != "" {
		if g := p.results[i]; !strings.Contains(g.text, f.text) {
			f.text = clip(g.text+"\n"+f.text, maxMessage)
		} else {
			f.text = g.text
		}
		f.number, f.span.From = p.results[i].number, p.results[i].span.From
		p.results = slices.Delete(p.results, i, i+1)
	}
	f.traits = traitsIn(f.text) & (complaint | reason)
	p.results = append(p.results[max(0, len(p.results)+1-maxResults):], f)
}

// firstToDropOut takes failures, the latest first, and leads with that of the first host that the latest one's playbook lost.
// The other hosts go on without it, and then fail for want of it.
func firstToDropOut(ended []*entry) []*entry {
	first, hosts := 0, map[string]bool{}
	for i, e := range ended {
		if !hosts[e.host] && e.playbook == ended[0].playbook && e.task != ended[first].task {
			first = i
		}
		hosts[e.host] = true
	}
	if first == 0 {
		return ended
	}
	return slices.Concat(ended[first:first+1], ended[:first], ended[first+1:])
}

// end returns the failures that stand, with the one that ended the play first.
func (p *play) end() []*entry {
	p.close()
	all := slices.Clone(p.results)
	rescued := func(f *result) bool {
		return f.carriedOn && slices.ContainsFunc(all, func(g *result) bool { return g.host == f.host && g.order > f.order })
	}
	p.forgive(rescued)
	var ended, wentOn []*entry
	for _, f := range slices.Backward(p.results) {
		if f.carriedOn {
			wentOn = append(wentOn, &f.entry)
		} else {
			ended = append(ended, &f.entry)
		}
	}
	ended = append(firstToDropOut(ended), wentOn...)
	// A rescue often collects logs, and then fails with no more than "see above".
	for _, f := range all {
		if rescued(f) && !ended[0].traits.has(why) {
			f.level, f.task = warning, "rescued: "+cmp.Or(f.task, "a task")
			ended = append(ended, &f.entry)
		}
	}
	return ended
}
