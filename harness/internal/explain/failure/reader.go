// Package failure finds the failure that ended a log, and the errors that may lie behind it, with no list of causes.
//
// A Reader takes each line's level from its header (header.go) and its traits from its words (words.go), joins a
// message's lines into an entry, and folds repeats. ansible.go follows plays, and progress.go the signs that trouble
// has ended. ending.go ranks what is left, and brief.go fits it to a screen.
package failure

import (
	"bytes"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
)

const (
	// maxOpen bounds a message while it is read, and maxMessage once it is kept. Each loses its middle beyond that.
	maxOpen    = 512 << 10
	maxMessage = 16 << 10
	// maxEntries bounds the different messages that are kept.
	maxEntries = 384
	// maxAside is how many lines that tell of no trouble may lie inside a message.
	maxAside = 40
	// minWrap is the narrowest terminal.
	minWrap = 60
)

// Joint is what parts a line from the one before.
type Joint int

// The joints.
const (
	Break  Joint = iota // a line break
	Escape              // an escaped line break
	Item                // the quotes and comma between two strings of a list
	Piece               // nothing: the line before grew too long
)

// Line is a line without escapes or colour, and with single spaces.
type Line struct {
	// Number is the line's number in the file. Place is the caller's own count, which Ending.Passed gives back.
	Number, Place int
	Text          []byte
	Joint         Joint
	Indented      bool
}

// entry is one message, and its repeats.
type entry struct {
	level  level
	traits traits
	// number is the line of the last repeat, and order its rank among all entries.
	number, order, count int
	// playbook tells apart the runs of Ansible in one log.
	playbook int
	// place is where its first line ends, and second the time of day that klog gave it.
	place, second    int
	host, unit, task string
	text             string
	// before and after are the lines around the text, which may hold part of a wrapped secret.
	before, after string
	// over says that the log went on to show that the trouble had ended.
	over bool
}

// Reader follows a log in bounded memory. The zero value is ready.
type Reader struct {
	// line is being put together, and lastPlace is the place of its last part.
	line      Line
	lastPlace int
	previous  []byte
	words     []byte
	// open is the entry whose text is still being read. aside holds the lines that are its own only if more trouble follows.
	open        *entry
	text, aside []byte
	asides      int
	// inValue says that klog is printing a value over lines, and indented that the open entry began so.
	inValue, indented bool
	entries           map[uint64]*entry
	order             int
	progress          progress
	play              play
}

// Add takes the next line, and does not keep its text.
func (r *Reader) Add(l Line) {
	switch {
	case l.Joint == Item && len(r.line.Text) < maxOpen:
		r.line.Text = append(append(r.line.Text, `", "`...), l.Text...)
	case l.Joint == Piece && len(r.line.Text) < maxOpen:
		r.line.Text = append(r.line.Text, l.Text...)
	default:
		r.take()
		spare := r.previous[:0]
		r.previous, r.line = r.line.Text, l
		r.line.Text = append(spare, l.Text...)
	}
	r.lastPlace = l.Place
}

// take reads the line that has been put together.
func (r *Reader) take() {
	l := r.line
	l.Text = bytes.TrimSpace(l.Text)
	h := parseHeader(l.Text)
	r.words = appendWords(r.words[:0], h.message)
	t := traitsOf(r.words)
	if r.followPlay(l, h, t) {
		return
	}
	if t.has(closing | ended) {
		r.takeLastWords(l, h, t)
	}
	if t.has(stock) || r.extend(l, h, t) {
		return
	}
	r.close()
	r.progress.note(h, t, r.order)
	if r.progress.outage.endsAt(h, t) {
		r.progress.note(h, connected, r.order)
		return
	}
	if level := h.weigh(t); r.play.quiet && level > none {
		r.begin(l.Number, h, remark, t|harmless)
	} else if level > none {
		r.begin(l.Number, h, level, t)
	}
}

func (r *Reader) begin(number int, h header, level level, t traits) {
	r.order++
	r.open = &entry{level: level, traits: t, number: number, order: r.order, count: 1, host: string(h.host), unit: string(h.unit)}
	r.open.place, r.open.second = r.lastPlace, h.second
	if h.event {
		r.open.traits |= event
	}
	if h.klog || h.fields {
		r.open.traits = r.open.traits&^ended | structured
	}
	r.inValue, r.indented = bytes.HasSuffix(h.message, []byte("=<")), r.line.Indented
	if !h.stamped {
		r.open.before = string(r.previous[max(0, len(r.previous)-maxQuote):])
	}
	if h.unit == nil && !h.klog {
		r.open.task = r.progress.step
	}
	r.text = append(r.text[:0], h.message...)
}

// extend adds the line to the open entry, if it goes on from there.
func (r *Reader) extend(l Line, h header, t traits) bool {
	e := r.open
	if e == nil {
		return false
	}
	announced := r.asides == 0 && bytes.HasSuffix(r.text, []byte(":"))
	if len(l.Text) == 0 {
		return announced || l.Joint == Escape || e.level == verdict && r.asides > 0
	}
	if r.asides == 0 && !h.stamped {
		e.after = string(l.Text[:min(len(l.Text), maxQuote)])
	}
	listed := bytes.HasPrefix(h.message, []byte("- ")) || bytes.HasPrefix(h.message, []byte("* ")) || t.has(preflight) && e.level == verdict
	switch {
	case l.Joint == Escape, hasPrefix(l.Text, ", error: "):
	case string(h.unit) != e.unit, h.stamped && h.unit == nil, h.event, isPrompt(l.Text):
		return false
	case r.inValue:
		r.inValue = !hasPrefix(h.message, ">")
	case listed, l.Indented && !r.indented && r.asides == 0 && h.level == none, announced && (h.level == none || e.level >= fatal):
	case h.unit != nil, e.level < verdict && (h.level != none || t.has(gaveUp)), t.has(success):
		return false
	case r.asides == 0 && h.level == none && isWrapped(r.previous, l.Text):
	case e.level < fatal && e.task == "":
		return false
	case !t.has(complaint|reason|opensBadly|ended) && h.level < failed:
		if r.asides++; r.asides <= maxAside && l.Text[0] != '[' {
			r.aside = append(append(r.aside, '\n'), l.Text...)
			return true
		}
		return false
	}
	if h.unit != nil {
		l.Text = h.message
	}
	r.text = appendLine(append(r.text, r.aside...), l.Text)
	r.aside, r.asides, e.after = r.aside[:0], 0, ""
	e.traits |= t & (complaint | reason | racing)
	return true
}

// isWrapped reports that next looks like the rest of a line that a terminal broke.
func isWrapped(line, next []byte) bool {
	const maxWrap = 240
	word, _, _ := bytes.Cut(next, []byte(" "))
	return len(line)+len(word) >= minWrap && len(line) <= maxWrap &&
		(bytes.Count(line, []byte(`"`))%2 == 1 || isLower(next[0]) && !bytes.HasSuffix(word, []byte(":")) && !bytes.Contains(next, []byte("/1 ")))
}

func appendLine(text, line []byte) []byte {
	if text = append(append(text, '\n'), line...); len(text) > maxOpen {
		return append(text[:0], clip(string(text), maxOpen/2)...)
	}
	return text
}

// clip takes the middle out of a long text. It cuts between words, because half a secret cannot be recognised.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := text[:limit/2], text[len(text)-limit/2:]
	_, tail, _ = strings.Cut(tail, " ")
	return head[:strings.LastIndexAny(head, " \n")+1] + "[...] " + tail
}

var seed = maphash.MakeSeed()

// close files the open entry, or counts it as a repeat.
func (r *Reader) close() {
	e := r.open
	if e == nil {
		return
	}
	r.open, r.aside, r.asides = nil, r.aside[:0], 0
	e.text = clip(string(r.text), maxMessage)
	r.text = appendShape(r.text[:0], e.text)
	key := maphash.Bytes(seed, r.text)
	if same := r.entries[key]; same != nil {
		if r.progress.settle(same); !same.over {
			e.count, e.level = same.count+1, max(e.level, same.level)
		}
	}
	if r.entries == nil {
		r.entries = map[uint64]*entry{}
	}
	if r.entries[key] = e; len(r.entries) > maxEntries {
		for _, e := range r.entries {
			r.progress.settle(e)
		}
		cutoff := slices.SortedFunc(maps.Values(r.entries), byWeight)[maxEntries/2]
		maps.DeleteFunc(r.entries, func(_ uint64, e *entry) bool { return byWeight(e, cutoff) > 0 })
	}
}

// appendShape appends the words that have no digit: repeats differ in times, addresses and generated names.
func appendShape(dst []byte, text string) []byte {
	start, plain := len(dst), true
	for _, b := range []byte(text) {
		switch {
		case isDigit(b):
			plain = false
		case b != ' ' && b != '"':
			dst = append(dst, b)
		case plain:
			start = len(dst)
		default:
			dst, plain = dst[:start], true
		}
	}
	return dst
}
