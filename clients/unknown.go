package clients

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An unknownText is what an answer had under a name that its API's grammar lacks, in events with no other output.
// It may be generated text or a label, which shows only when the answer has ended.
type unknownText struct {
	name     string
	arrivals []arrival
	first    uint64 // the hash of its first piece
	varies   bool
	bytes    int
	kept     []byte // its text, if the answer is kept
}

var textSeed = maphash.MakeSeed()

// textMembers hold the text of a part of an answer, on any API.
var textMembers = []string{"text", "content", "summary", "thinking", "transcript", "arguments", "refusal"}

// textIn returns a string as it is, and of a part or a list of parts the first text. It does not exist if there is none.
func textIn(v gjson.Result) (text gjson.Result) {
	if v.Str != "" {
		return v
	}
	const deepest = 4
	return textWithin(v, deepest)
}

func textWithin(v gjson.Result, depth int) (text gjson.Result) {
	if v.Type != gjson.JSON || depth == 0 {
		return text
	}
	for name, member := range v.ForEach {
		if member.Str != "" && slices.Contains(textMembers, name.Str) {
			return member
		}
		if text = textWithin(member, depth-1); text.Exists() {
			break
		}
	}
	return text
}

// isLabel reports whether a member of a delta is known to hold no output.
func isLabel(name string) bool {
	lastWord := name[strings.LastIndexByte(name, '_')+1:]
	return slices.Contains([]string{"role", "name", "channel", "type", "id", "opaque", "signature", "reason"}, lastWord)
}

// addUnknown notes a piece of text under a name that tare does not know.
func (r *Record) addUnknown(name, text string, a arrival) {
	const mostNames = 4
	hash := maphash.String(textSeed, text)
	i := slices.IndexFunc(r.unknown, func(u unknownText) bool { return u.name == name })
	if i < 0 && len(r.unknown) == mostNames {
		return
	}
	if i < 0 {
		i = len(r.unknown)
		r.unknown = append(r.unknown, unknownText{name: strings.Clone(name), first: hash})
	}
	u := &r.unknown[i]
	u.varies = u.varies || hash != u.first
	u.bytes += len(text) + len(`""`)
	if r.kept != nil && len(u.kept) < maxJSONBody {
		u.kept = append(u.kept, text...)
	}
	u.arrivals = append(u.arrivals, a)
}

// settleUnknown takes the commonest unknown text for output if it came as output does, in pieces that differ. If its
// name speaks of text, it is enough that there were several, or that the answer had nothing else.
func (r *Record) settleUnknown() {
	if r.unknown == nil {
		return
	}
	const fewestPieces = 3
	u := slices.MaxFunc(r.unknown, func(a, b unknownText) int { return len(a.arrivals) - len(b.arrivals) })
	r.unknown = nil
	r.Unknown = u.name
	isReasoning := hasAny(u.name, "reason", "think", "thought")
	isNamed := isReasoning || hasAny(u.name, "text", "content")
	isMany := len(u.arrivals) >= fewestPieces
	isOutput := isMany && u.varies || isNamed && (isMany || u.varies || len(r.Outputs) == 0)
	if !isOutput || r.Choices != nil {
		return
	}
	r.UnknownChunks = len(u.arrivals)
	r.textBytes += u.bytes
	kind := "content"
	if isReasoning {
		kind = "reasoning"
		r.reasoningChunks += len(u.arrivals)
	}
	if r.kept != nil {
		r.kept.add(kind, &gjson.Result{Type: gjson.String, Str: string(u.kept)})
	}
	for _, a := range u.arrivals {
		r.Outputs = append(r.Outputs, a.at)
		r.RareOutputs = append(r.RareOutputs, a.at)
		if a.kernel {
			r.ReadLags = append(r.ReadLags, a.lag)
		}
	}
	r.Others = slices.DeleteFunc(r.Others, func(at Stamp) bool {
		_, moved := slices.BinarySearchFunc(u.arrivals, at, func(a arrival, at Stamp) int { return int(a.at.Sub(at)) })
		return moved
	})
	slices.Sort(r.Outputs)
	slices.Sort(r.RareOutputs)
}

func hasAny(name string, words ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
