package workload

import (
	"context"
	"fmt"
	"iter"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/remark"
)

// A source gives the sessions of the gate under load, in the same order and of the same lengths each
// time. It needs describe, lengthSetting, and either outlines or schedule. The rest may be zero.
type source struct {
	// outlines yields one pass, which may be endless. Passes with the same tag have the same shared
	// text, and passes with different tags share none. Serving adds bounds, arrivals, ramps and shards.
	outlines func(tag uint64, s scale) iter.Seq[outline]

	// schedule returns a shard's part of a round, for sessions that cannot be counted beforehand.
	schedule func(round int, share Share) load.Schedule

	// describe adds what changes the work to a baseline's key.
	describe func(key map[string]string)

	// lengthSetting names what sets the length of the prompts.
	lengthSetting string

	// learn measures the scale that outlines needs, unless a baseline holds it.
	learn func(Server) (scale, error)

	// sample returns the text of unmeasured requests, where the user gave no prompts. The default is variedSample.
	sample func(scale) string

	// leastTokens returns how many tokens the server must count in a request, or 0 if that is not
	// known. Only a source that makes its text to a length has it.
	leastTokens func(*clients.Record, scale) int

	// remarks says what is sent, and what is not.
	remarks func() remark.List

	// traffic describes sessions that are too large to sample by making them.
	traffic func(scale) *Traffic

	// underWay yields, without end, sessions from the point at which a long run might find them. It is for a source whose
	// sessions are too long to wait for, and whose prompts need no answers.
	underWay func(tag uint64, s scale, seed int) iter.Seq[outline]

	// newRound is told of each round before its passes, for text that they all share.
	newRound func(tag uint64)

	close func()

	models []string // that its entries name, and are sent to

	timed       bool // its outlines have times
	endsEarly   bool // those all come before the end of a timed round
	setsAnswers bool // the lengths of the answers are its own, and not those of the settings
	sharesText  bool // a request may begin as another does
	ownBodies   bool // each request has members of its own
	reusable    bool // it serves every step of a search, whatever the load
	plain       bool // its requests belong to no session, and share no text
}

// A setup is what a source is made from.
type setup struct {
	cfg     config.Serving
	pathway clients.Pathway
	prompts []string // the user's own; nil for built-in text

	asBefore bool // as in dataset.Reader
}

// A kind is a source that a setting of its own chooses, in place of the traffic that the other settings describe.
type kind struct {
	setting string
	isSet   func(config.Serving) bool
	open    func(context.Context, setup) (source, error)

	ends      bool // it has a last session, so serving.num_requests bounds it only if that is set
	timed     bool // it usually has times
	needsText bool // it needs a pathway that makes tokens, and not only one that reads them
}

var kinds []kind

// register is called by the init function of each kind's file.
func register(k kind) { kinds = append(kinds, k) }

// kindOf returns the kind that the settings choose, or the zero kind. With an error, it is the first of several.
func kindOf(s config.Serving) (chosen kind, err error) {
	for _, k := range kinds {
		if !k.isSet(s) {
			continue
		}
		if chosen.open != nil {
			return chosen, fmt.Errorf("%s and %s are both set, and each is a whole workload: unset one", chosen.setting, k.setting)
		}
		chosen = k
	}
	return chosen, nil
}

// Ends reports whether the settings choose sessions that have an end of their own, as a file does.
func Ends(s config.Serving) bool {
	k, _ := kindOf(s) // NewServing has the error
	return k.ends
}

// openSource returns the source that the settings choose. own may be nil.
func openSource(ctx context.Context, in setup, k kind, own Own) (source, error) {
	s := in.cfg
	shapesInput := hasTurns(s) || s.PrefixTokens > 0 || s.InputLengths != ""
	shaped := shapesInput || s.OutputLengths != ""
	switch {
	case own != nil && (k.open != nil || shaped || s.PromptsFile != "" || s.Rampup > 0 || s.Images > 0):
		return source{}, errOwnIsShaped
	case own != nil:
		return ownSource(own, s), nil
	case k.open != nil && (shapesInput || s.PromptsFile != ""):
		return source{}, fmt.Errorf("%s gives whole requests, so no other setting may give prompts, their lengths, prefixes or turns", k.setting)
	case k.open != nil:
		return k.open(ctx, in)
	case shaped || len(shapeKey(s)) > 0:
		return madeUpSource(in), nil
	}
	return plainSource(in), nil
}
