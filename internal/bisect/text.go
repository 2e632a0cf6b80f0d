package bisect

import (
	"fmt"
	"io"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

const mostListed = 10 // of a range's commits, and of those skipped

// A quoter keeps a commit's or a server's words text.
type quoter func(string) string

// WriteText writes r for a terminal.
func (r *Result) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, r.words(escape.Line, "  ", "\n"))
	return err
}

// WriteMarkdown writes r as one comment.
func (r *Result) WriteMarkdown(w io.Writer) error {
	_, err := io.WriteString(w, r.words(escape.CodeSpan, "- ", "\n\n")+report.CommentMarker+"\n")
	return err
}

func (r *Result) words(quote quoter, bullet, end string) string {
	var b strings.Builder
	say := func(line string, items ...string) {
		b.WriteString(line)
		for _, item := range items[:min(len(items), mostListed)] {
			b.WriteString("\n" + bullet + quote(item))
		}
		if more := len(items) - mostListed; more > 0 {
			fmt.Fprintf(&b, "\n%sand %d more", bullet, more)
		}
		b.WriteString(end)
	}
	if r.Unfinished != "" {
		say("The search did not finish: " + quote(r.Unfinished))
	}
	for _, f := range r.Culprits {
		say(f.asCulprit(quote), f.lines()...)
	}
	for _, f := range r.Spread {
		say(fmt.Sprintf("The slowdown in %s is spread over many of its %s, and none has a large part of it: %s.", f.span(quote), stats.Count(len(f.Commits), "commit"), quote(f.change())))
	}
	for _, f := range r.Unconfirmed {
		say(fmt.Sprintf("No commit of %s could be confirmed, though its end is slower: %s. The noise may be too large, or the slowdown spread; a higher server.max_launches may tell.", f.span(quote), quote(f.change())))
	}
	if len(r.Culprits)+len(r.Spread)+len(r.Unconfirmed) == 0 && r.Unfinished == "" {
		say("No commit was found.")
	}
	var skipped []string
	for _, s := range r.Skipped {
		skipped = append(skipped, git.Short(s.Commit)+": "+s.Why)
	}
	if skipped != nil {
		say(fmt.Sprintf("%s could not be measured:", stats.Count(len(skipped), "commit")), skipped...)
	}
	if len(r.Notes) > 0 {
		say("Notes:", r.Notes...)
	}
	say(fmt.Sprintf("It took %d launches.", r.Launches))
	return b.String()
}

func (f Finding) asCulprit(quote quoter) string {
	line := fmt.Sprintf("%s is slower than its parent, %s", quote(git.Short(f.Commits[0])), quote(git.Short(f.Parent)))
	if len(f.Commits) > 1 {
		line = fmt.Sprintf("One of the %d commits of %s, which cannot be measured apart, made it slower", len(f.Commits), f.span(quote))
	}
	if f.Stage != "" {
		line += ", in " + quote(f.Stage)
	}
	line += fmt.Sprintf(": %s, on %s.", quote(f.change()), quote(f.Confirmation.Work()))
	if f.Merge != "" {
		line += " It came in with the merge " + quote(git.Short(f.Merge)) + "."
	}
	return line
}

func (f Finding) lines() (lines []string) {
	for i, commit := range f.Commits {
		lines = append(lines, git.Short(commit)+" "+f.Subjects[i])
	}
	return lines
}

func (f Finding) span(quote quoter) string {
	return quote(git.Short(f.Parent) + ".." + git.Short(f.Commits[len(f.Commits)-1]))
}

// change gives the figure, with both of its sides where a check has confirmed it.
func (f Finding) change() string {
	text := report.Gate{Metric: f.Metric, Stat: f.Stat}.Label() + " " + table.Percent(&f.ChangePct)
	if f.Confirmation == nil {
		return text
	}
	for _, g := range f.Confirmation.Gates {
		if g.Metric == f.Metric && g.Stat == f.Stat && g.Sides != nil {
			text += fmt.Sprintf(" (%s %s, against %s)", table.Rounded(&g.Sides.Candidate), g.Sides.Unit, table.Rounded(&g.Sides.Reference))
		}
	}
	return text
}
