package report

import (
	"fmt"
	"slices"
	"strings"
)

// A pageFact says what was measured, such as the model.
type pageFact struct{ Label, Value string }

func (r *Report) facts() []pageFact {
	facts := []pageFact{{"model", r.Workload["model"]}, {"revision", r.Commit}}
	if base := r.Baseline; base != nil && base.Found {
		facts = append(facts, pageFact{"baseline's revision", base.Commit})
	}
	facts = append(facts, pageFact{"server's version", r.ServerVersion})
	return slices.DeleteFunc(facts, func(f pageFact) bool { return f.Value == "" })
}

// factsOf joins the facts of some tests, each with the first few of its values.
func factsOf(tests []pageTest) (facts []pageFact) {
	const most = 4
	var labels []string
	values := map[string][]string{}
	for _, test := range tests {
		for _, f := range append(test.facts(), pageFact{"machine", test.Machine}) {
			if values[f.Label] == nil && f.Value != "" {
				labels = append(labels, f.Label)
			}
			if f.Value != "" && !slices.Contains(values[f.Label], f.Value) {
				values[f.Label] = append(values[f.Label], f.Value)
			}
		}
	}
	for _, label := range labels {
		all := values[label]
		if len(all) > most {
			all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
		}
		facts = append(facts, pageFact{label, strings.Join(all, ", ")})
	}
	return facts
}
