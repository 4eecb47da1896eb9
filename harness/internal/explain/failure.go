package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/unkind/unkind/harness/internal/explain/failure"
	"github.com/unkind/unkind/harness/internal/result"
)

// endingClue looks for a common kind of failure in the message that ended the log, and then in the other errors.
// Only a program's last word can confirm one, and the warnings that it printed on the way do not count.
func endingClue(end failure.Ending) (clue, bool) {
	if !end.Failed {
		return clue{}, false
	}
	for i, q := range append([]failure.Quote{{Line: end.Line, Text: end.Message}}, end.Others[:min(len(end.Others), 2)]...) {
		s := newScanner()
		for text := range strings.SplitSeq(q.Text, "\n") {
			if !failure.IsWarning([]byte(text)) {
				s.add(line{number: q.Line, text: []byte(text)})
			}
		}
		s.flush()
		for _, kind := range endingSigns {
			if hits := s.seen.hits(kind.seen); hits != nil {
				if i > 0 || !end.Final {
					kind.strength = lead
				}
				return clue{kind, hits}, true
			}
		}
		if end.Final && end.SaysWhy {
			break
		}
	}
	return clue{}, false
}

// failedUnit takes only a name that is safe in a command.
var failedUnit = regexp.MustCompile(`(?:^|Job for )(\w[\w@.-]*)\.service\b`)

// lookFurther returns the command that shows the log behind a failure.
func lookFurther(end failure.Ending, seen sightings) string {
	if m := failedUnit.FindStringSubmatch(end.Message); m != nil {
		return "journalctl -u " + m[1] + " -n 100 --no-pager"
	}
	if t, known := toolIn(seen); known && !end.SaysWhy {
		return t.log
	}
	if seen[controlPlaneNeverCame] != nil || seen[kubeletDown] != nil {
		return "crictl ps -a; " + kubeletLog
	}
	return ""
}

// describe adds how the log ended to what was found in it.
func describe(e *result.Explanation, end failure.Ending, next string) {
	var others []string
	for _, q := range end.Others {
		others = append(others, q.String())
	}
	if !end.Failed {
		if len(e.Findings) == 0 {
			e.Notes = others
		}
		return
	}
	e.Failure = &result.Symptom{Kind: "install-failed", Task: end.Task, Node: end.Host, Detail: end.Message, Next: next,
		Evidence: result.LinesOf(others)}
	if len(e.Findings) == 0 || e.Findings[0].Confidence != result.Confirmed {
		e.Unexplained = append(e.Unexplained, *e.Failure)
	}
	where := failure.Quote{Line: end.Line, Count: end.Count}.Where()
	e.Gist, e.Title = end.Gist, fmt.Sprintf("%s failed, at %s.", cmp.Or(end.Unit, "The run"), where)
	if !end.Final {
		e.Title = fmt.Sprintf("The log has errors, and no sign that they ended. The most telling is at %s.", where)
	}
}
