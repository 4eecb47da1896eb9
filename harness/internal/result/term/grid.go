package term

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/unkind/unkind/harness/internal/result"
)

// Grid writes scenarios by cells, what each fault did, why runs did not pass, and the totals.
func Grid(w io.Writer, r result.Report) {
	g := r.Grid()
	for _, t := range g.Narrow() {
		Table(w, gridRows(t))
		fmt.Fprintln(w)
	}
	effects(w, g.Table)
	if len(g.Problems) > 0 {
		fmt.Fprintln(w, "Did not pass:")
		for _, p := range g.Problems {
			paragraph(w, "  ", oneLine(p.Entries[0].Ended()+": "+p.Where()))
			reason(w, p.Entries[0])
		}
		fmt.Fprintln(w)
	}
	if all := g.Shielded(); len(all) > 0 {
		list(w, "Shielded", all)
		fmt.Fprintln(w)
	}
	for _, note := range slices.Concat(g.Shared(), g.Notes) {
		paragraph(w, "", oneLine(note))
	}
	paragraph(w, "", fmt.Sprintf("%s: %s.", g.Headline, g.Totals))
}

func reason(w io.Writer, e result.Entry) {
	failure(w, "   ", e.Failure)
	if why := e.Because(); why != "" {
		paragraph(w, "      ", abridged(why))
	}
	// Where a fault was seen to bite, what was found is its effect, and not why the run failed.
	if e.Effect == "" && len(e.Findings) > 0 {
		f := e.Findings[0]
		paragraph(w, "   "+label("Cause"), findingTitle(f)+": "+f.Summary)
	}
}

// Comparison writes what has changed since a baseline, and the verdict on that.
func Comparison(w io.Writer, c result.Comparison) {
	if c.Against == nil {
		Grid(w, c.Report)
		return
	}
	for _, kind := range c.Against.Kinds() {
		fmt.Fprintf(w, "%s:\n", kind.Title)
		for _, change := range kind.Changes {
			paragraph(w, "  ", oneLine(change.Where()+": "+change.What()))
			if kind.Pressing {
				reason(w, result.NewEntry(c.Runs[change.Run-1]))
			}
		}
		if kind.More > 0 {
			fmt.Fprintf(w, "  and %d more (-o json has them all)\n", kind.More)
		}
		fmt.Fprintln(w)
	}
	g := c.Grid()
	for _, note := range g.Notes {
		paragraph(w, "", oneLine(note))
	}
	paragraph(w, "", fmt.Sprintf("%s: %s. This report has %s.", g.Headline, c.Against.Totals(), g.Totals))
}

func gridRows(t result.Table) [][]string {
	rows := [][]string{{""}, {""}}
	for i, c := range t.Columns {
		group := c.Group()
		if i > 0 && group == t.Columns[i-1].Group() {
			group = ""
		}
		rows[0], rows[1] = append(rows[0], group), append(rows[1], c.DNS)
	}
	for _, row := range t.Rows {
		texts := []string{row.Scenario}
		for _, box := range row.Boxes {
			// Capitals make the boxes that need attention stand out, with no colour.
			if v := string(box.Outcome); box.Outcome.Bad() {
				texts = append(texts, strings.Replace(box.Label(), v, strings.ToUpper(v), 1))
			} else {
				texts = append(texts, box.Label())
			}
		}
		rows = append(rows, texts)
	}
	return rows
}

// effects says, for each scenario, in which cells the cluster broke and why, and in which it worked.
func effects(w io.Writer, t result.Table) {
	longest := 0
	for _, row := range t.Rows {
		longest = max(longest, width(oneLine(row.Scenario)))
	}
	var b strings.Builder
	for _, row := range t.Rows {
		var order []string
		cells := map[string][]result.Column{}
		for i, box := range row.Boxes {
			for _, effect := range box.Effects() {
				if !slices.Contains(order, effect) {
					order = append(order, effect)
				}
				cells[effect] = append(cells[effect], t.Columns[i])
			}
		}
		name := oneLine(row.Scenario)
		for _, effect := range order {
			if len(order) > 1 {
				effect += " in " + cellNames(cells[effect], t.Columns)
			}
			paragraph(&b, "  "+pad(name, longest)+"  ", oneLine(effect))
			name = ""
		}
	}
	if b.Len() > 0 {
		fmt.Fprintf(w, "Before the repair:\n%s\n", &b)
	}
}

// cellNames lists some of the columns. A CNI's name alone stands for all of its cells.
func cellNames(some, all []result.Column) string {
	var names []string
	for _, c := range some {
		leftOut := func(other result.Column) bool { return other.Group() == c.Group() && !slices.Contains(some, other) }
		if slices.ContainsFunc(all, leftOut) {
			names = append(names, c.String())
		} else {
			names = append(names, c.Group())
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}
