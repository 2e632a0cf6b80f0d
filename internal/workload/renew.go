package workload

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/stats"
)

// A renewal makes recorded bodies new to every cache of a server, for one pass over a file. It gives text a tag,
// token ids a few more, and media other pixels or samples. What two bodies share, they still share.
type renewal struct {
	tag      uint64
	pathway  clients.Pathway
	usualID  int  // of a token of the file, under which all ids are valid
	textOnly bool // and at the very start, as for an older baseline

	media *preparedMedia
}

func (n *renewal) renew(body string, hasMedia bool) string {
	if n.textOnly {
		return n.withTag(body)
	}
	if hasMedia {
		body = n.withOtherMedia(body)
	}
	return n.withTag(n.withOtherIDs(body))
}

// withTag opens the first text that the server reads. Each text of a batch gets the tag.
func (n *renewal) withTag(body string) string {
	p, tag := n.pathway, tagText(n.tag)
	if p.SystemMember != "" && gjson.Get(body, p.SystemMember).Type != gjson.Null {
		if e, ok := n.tagIn(gjson.Get(body, p.SystemMember), "text", true); ok {
			return edited(body, e)
		}
	}
	input, partType := gjson.Get(body, p.InputMember), "text"
	if p.InputMember == "input" {
		partType = "input_text"
	}
	if input.Type == gjson.String {
		return edited(body, edit{input.Index + 1, 0, tag})
	}
	var edits []edit
	for _, item := range input.ForEach {
		switch content := item.Get("content"); {
		case p.Batches || item.Type == gjson.Number:
			if item.Type == gjson.String && (n.textOnly || !dataURL.MatchString(item.Str)) {
				edits = append(edits, edit{item.Index + 1, 0, tag})
			}
		case !item.Get("role").Exists(): // such as the result of a tool
			return edited(body, edit{item.Index, 0, `{"role":"user","content":"` + tag + `"},`})
		case !content.Exists():
			return edited(body, edit{item.Index + 1, 0, `"content":"` + tag + `",`})
		default:
			if e, ok := n.tagIn(content, partType, item.Get("role").Str == "system"); ok {
				return edited(body, e)
			}
		}
	}
	return edited(body, edits...)
}

// headerLine opens a system text that a client adds for the server's own use. It changes with every request,
// so servers drop or even it out, but only if it stands first.
var headerLine = regexp.MustCompile(`^x-[a-z]+(-[a-z]+)+:`)

// tagIn returns how to open a text, or a list of parts. It fails if they are only a header.
func (n *renewal) tagIn(content gjson.Result, partType string, isSystem bool) (_ edit, ok bool) {
	tag := tagText(n.tag)
	part := `{"type":"` + partType + `","text":"` + tag + `"}`
	isHeader := func(text gjson.Result) bool { return isSystem && !n.textOnly && headerLine.MatchString(text.Str) }
	switch {
	case isHeader(content):
		header, _, goesOn := strings.Cut(content.Raw, `\n`)
		return edit{content.Index + len(header) + len(`\n`), 0, tag}, goesOn
	case content.Type == gjson.String:
		return edit{content.Index + 1, 0, tag}, true
	case content.Raw == "[]":
		return edit{content.Index + 1, 0, part}, true
	case !content.IsArray():
		return edit{content.Index, len(content.Raw), `"` + tag + `"`}, true
	}
	for _, item := range content.ForEach {
		switch text := item.Get("text"); {
		case isHeader(text): // a server drops the whole part
		case text.Type == gjson.String:
			return edit{text.Index + 1, 0, tag}, true
		default:
			return edit{item.Index, 0, part + ","}, true
		}
	}
	return edit{}, false
}

// opensWithHeader reports whether the first text of a body is a header.
func opensWithHeader(body string) bool {
	for _, text := range gjson.GetMany(body, "system", "system.0.text", "instructions", "messages.0.content", "messages.0.content.0.text") {
		if headerLine.MatchString(text.Str) {
			return true
		}
	}
	return false
}

// idLists returns the lists of token ids that a body has for its input.
func idLists(body string) (lists []gjson.Result) {
	input := gjson.Get(body, inputMember(body))
	if !input.IsArray() {
		return nil
	}
	for _, item := range input.ForEach {
		switch {
		case item.Type == gjson.Number:
			return []gjson.Result{input}
		case !item.IsArray() || item.Get("0").Type != gjson.Number:
			return lists
		}
		lists = append(lists, item)
	}
	return lists
}

// leastUsualID leaves room for a tag, in any vocabulary.
const leastUsualID = 64

// usualID returns the median of a list. The ids just under it are valid, and those of words and not of marks.
func usualID(list gjson.Result) int {
	var ids []float64
	for _, id := range list.ForEach {
		ids = append(ids, id.Num)
	}
	return max(int(min(stats.Median(ids), math.MaxInt32)), leastUsualID)
}

// withOtherIDs puts a few ids before each list. Its first id, which may mark the start of a text, stands first too.
func (n *renewal) withOtherIDs(body string) string {
	const tagIDs = 8
	var edits []edit
	for _, list := range idLists(body) {
		random, tag := seeded(n.tag, 0), list.Get("0").Raw+","
		for range tagIDs {
			tag += strconv.Itoa(n.usualID-random.IntN(n.usualID/2)) + ","
		}
		edits = append(edits, edit{list.Index + 1, 0, tag})
	}
	return edited(body, edits...)
}

// An edit replaces so many bytes of a text, from an offset.
type edit struct {
	at, cut int
	insert  string
}

// edited takes edits in the order of their offsets, and copies the text once.
func edited(text string, edits ...edit) string {
	if edits == nil {
		return text
	}
	var b strings.Builder
	b.Grow(len(text) + len(edits[0].insert))
	copied := 0
	for _, e := range edits {
		b.WriteString(text[copied:e.at])
		b.WriteString(e.insert)
		copied = e.at + e.cut
	}
	b.WriteString(text[copied:])
	return b.String()
}
