package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/figure"
)

// A ModelShare is one model of a mix, with its share of the sessions.
type ModelShare struct {
	Name  string
	Share float64
}

// HasRecordedModels reports whether each entry of a file goes to the model that it names.
func HasRecordedModels(s config.Serving) bool { return strings.EqualFold(s.Models, "recorded") }

// ModelMix returns the mix of serving.models in the order of the names, or nil if it has none.
func ModelMix(s config.Serving) []ModelShare {
	if s.Models == "" || HasRecordedModels(s) {
		return nil
	}
	mix, _ := parseMix(s.Models) // the settings have been validated
	return mix
}

// weighted takes the last colon, since a name may have one too.
var weighted = regexp.MustCompile(`^(.*?)\s*[:=]\s*([-+]?[\d.]+)\s*%?$`)

func parseMix(text string) (mix []ModelShare, err error) {
	const example = "as in lora-a:70,lora-b:30"
	var weights int
	var sum float64
	for item := range strings.FieldsFuncSeq(strings.Trim(text, "[]{} "), func(r rune) bool { return r == ',' || r == ';' }) {
		m := ModelShare{Name: strings.TrimSpace(item), Share: 1}
		if parts := weighted.FindStringSubmatch(m.Name); parts != nil {
			weights++
			m.Name = parts[1]
			if m.Share, err = strconv.ParseFloat(parts[2], 64); err != nil || m.Share <= 0 || m.Share > 1e12 {
				return nil, fmt.Errorf("the weight of %s must be a number above 0", quote(m.Name))
			}
		}
		m.Name = strings.Trim(m.Name, `"'`)
		switch {
		case m.Name == "":
			return nil, errors.New("a model has no name: write the mix " + example)
		case len(mix) == figure.MostGroups:
			return nil, fmt.Errorf("the mix is over the limit of %d models", figure.MostGroups)
		case slices.ContainsFunc(mix, func(other ModelShare) bool { return figure.OfModel(other.Name) == figure.OfModel(m.Name) }):
			return nil, fmt.Errorf("%s is in the mix twice", quote(m.Name))
		}
		mix = append(mix, m)
		sum += m.Share
	}
	switch {
	case len(mix) == 1 && weights == 0:
		return nil, fmt.Errorf("%s is neither recorded nor a mix, %s; for one model, set model", quote(text), example)
	case weights > 0 && weights < len(mix), mix == nil:
		return nil, errors.New("give every model a weight, " + example + ", or none for equal shares")
	}
	for i := range mix {
		mix[i].Share /= sum
	}
	slices.SortFunc(mix, func(a, b ModelShare) int { return strings.Compare(a.Name, b.Name) })
	return mix, nil
}
