package failure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/evidence/redact"
)

const (
	maxOthers = 8
	maxNotes  = 4
	// persistent is how often doubtful lines must come to make a failure.
	persistent = 3
)

// Ending is how a log ended. Its text is redacted.
type Ending struct {
	// Failed says that there was a failure which the log does not show to have been got over. Without it only Others and Passed are set.
	Failed bool
	// Final says that a program gave up with this message. Otherwise it is the most telling of the errors.
	Final bool
	// SaysWhy says that the message gives a reason, and OtherSaysWhy that another error does.
	SaysWhy, OtherSaysWhy bool
	// Line is where the message last began, and Count how often it came.
	Line, Count      int
	Task, Host, Unit string
	// Message is whole, and Gist is as much of it as fits on a screen.
	Message, Gist string
	// Others are the further errors, the most telling first.
	Others []Quote
	// Passed are the failures that Ansible ignored or rescued, and a start that the program outlived.
	Passed []Span
}

// Quote is an error in short.
type Quote struct {
	Line, Count int
	Text        string
}

// Where gives the line, and how often the error came.
func (q Quote) Where() string {
	if q.Count > 1 {
		return fmt.Sprintf("line %d (%d times)", q.Line, q.Count)
	}
	return fmt.Sprintf("line %d", q.Line)
}

func (q Quote) String() string { return q.Where() + ": " + q.Text }

// End returns how the log ended.
func (r *Reader) End() Ending {
	r.take()
	r.close()
	lapsed := 0
	for _, e := range r.entries {
		if r.progress.settle(e); r.progress.outlived(e) {
			e.over, lapsed = true, max(lapsed, e.place)
		}
	}
	results := r.play.end()
	all := slices.AppendSeq(slices.Clone(results), maps.Values(r.entries))
	slices.SortFunc(all, byWeight)
	end := Ending{Failed: isFailure(all), Passed: r.play.passed}
	if end.Failed {
		e := lastWord(results, all)
		end.Final, end.Line, end.Count, end.Message = e.level >= fatal, e.number, e.count, e.message()
		end.Task = redact.Text(e.taskIn(end.Message, results))
		end.Host, end.Unit = redact.Text(cmp.Or(e.host, firstMatch(hosts, end.Message))), redact.Text(e.unit)
		all = slices.DeleteFunc(all, func(other *entry) bool { return other == e || other.over })
		end.SaysWhy, end.OtherSaysWhy = e.saysWhy(), slices.ContainsFunc(all, (*entry).saysWhy)
	} else if lapsed > 0 {
		end.Passed = append(end.Passed, Span{To: lapsed})
	}
	end.Others = quotes(all, end)
	rows := aloneRows
	if len(end.Others) > 0 && end.Final {
		rows = sharedRows
	} else if len(end.Others) > 0 {
		rows = sharedRows / 2
	}
	end.Gist = gist(end.Message, rows)
	return end
}

// taskIn prefers Ansible's task to that of the installer which it ran, and otherwise what the message itself names.
func (e *entry) taskIn(message string, results []*entry) string {
	if slices.Contains(results, e) {
		return e.task
	}
	return cmp.Or(firstMatch(tasks, message), e.task)
}

func isFailure(all []*entry) bool {
	doubts := 0
	for _, e := range all {
		switch {
		case e.over:
		case e.level >= fatal:
			return true
		case e.traits.has(harmless), e.traits.has(racing) && e.count < persistent:
		case e.level >= warning && !e.traits.has(startup):
			return true
		case e.traits.has(unmet) && (e.level == failed || e.level == warning && e.count > 1):
			return true
		case e.level >= warning, e.count >= persistent && e.traits.has(complaint):
			doubts += e.count
		}
	}
	return doubts >= persistent
}

// lastWord is an installer's last word, or else a daemon's, or else the most telling error.
func lastWord(results, all []*entry) *entry {
	if len(results) > 0 {
		return results[0]
	}
	last := all[0]
	for _, e := range all {
		if e.isFinal() && (!last.isFinal() || cmp.Or(cmp.Compare(e.level, last.level), cmp.Compare(e.order, last.order)) > 0) {
			last = e
		}
	}
	return last
}

// isFinal leaves out a kubelet's exits before it has been configured.
func (e *entry) isFinal() bool {
	return !e.over && (e.level == verdict || e.level == fatal && !e.traits.has(startup))
}

func (e *entry) saysWhy() bool {
	return e.level >= failed && e.traits.has(why) && !e.traits.has(harmless|startup)
}

var levelWeights = [...]int{remark: 10, warning: 35, failed: 50, fatal: 100, verdict: 100}

// weight is how much an entry is likely to tell.
func (e *entry) weight() int {
	w := levelWeights[e.level] + 3*min(e.count-1, 3)
	switch t := e.traits; {
	case t.has(harmless) && e.level < fatal:
		return w / 20
	case e.over:
		return w / 10
	case t.has(startup):
		return w * 2 / 5
	case t.has(why):
		return w + 25
	case t.has(ended):
		return w / 2
	case t.has(secondhand):
		return w + 5
	}
	return w
}

// byWeight puts the most telling first, and of equals the latest.
func byWeight(a, b *entry) int { return cmp.Or(b.weight()-a.weight(), b.order-a.order) }

// message is the entry's text, redacted. A line break that fell inside a secret is taken out first.
func (e *entry) message() string {
	secrets := func(text string) int { return strings.Count(redact.Text(text), redact.Mark) }
	splits := func(a, b string) bool {
		a, b = a[max(0, len(a)-maxQuote):], b[:min(len(b), maxQuote)]
		return a != "" && b != "" && secrets(a+b) > secrets(a+"\n"+b)
	}
	lines := strings.Split(e.text, "\n")
	var text strings.Builder
	if splits(e.before, lines[0]) {
		text.WriteString(e.before)
	}
	for i, line := range lines {
		if i > 0 && !splits(lines[i-1], line) {
			text.WriteByte('\n')
		}
		text.WriteString(line)
	}
	if splits(lines[len(lines)-1], e.after) {
		text.WriteString(e.after)
	}
	message := redact.Text(strings.ToValidUTF8(text.String(), ""))
	if e.traits.has(structured) {
		return tidy(message)
	}
	return message
}

// quotes shortens the entries, and folds those that come down to the same innermost error.
func quotes(all []*entry, end Ending) []Quote {
	var found []Quote
	said := map[string]bool{}
	for line := range strings.SplitSeq(end.Message, "\n") {
		said[innermost(line)] = !IsWarning([]byte(line)) // runs that fail differently warn alike
	}
	for _, e := range all[:min(len(all), 10*maxOthers)] {
		// Noise is worth a line only for want of anything else.
		if len(found) == maxOthers || end.Failed && e.weight() < levelWeights[remark] ||
			!end.Failed && (len(found) == maxNotes || e.traits.has(harmless) && len(found) > 0) {
			break
		}
		text := quote(e.message())
		source := e.unit
		if e.host != end.Host {
			source = strings.TrimSpace(e.host + " " + e.unit)
		}
		key := innermost(text)
		if e.unit == "" && e.host != "" {
			if said[key] {
				text, key = "the same", e.host
			}
			if source = e.host; e.task != end.Task && e.task != "" {
				source += ", " + e.task
			}
		}
		if source != "" {
			text = redact.Text(source) + ": " + text
		}
		if !said[key] {
			said[key], found = true, append(found, Quote{e.number, e.count, text})
		}
	}
	return found
}
