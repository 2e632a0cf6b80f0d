package workload

import (
	"cmp"
	"encoding/base64"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/media"
)

// A medium is an image, a sound, a video or a file in a body.
type medium struct {
	content gjson.Result // its data, or what names it
	uuid    gjson.Result // under which vLLM caches it, in place of its content
}

var (
	mediaPart   = regexp.MustCompile(`^((input_)?(image|audio|video|file|document)(_url|_embeds|_pil)?|computer_screenshot)$`)
	mediaMember = regexp.MustCompile(`^((image|audio|video)_data|multi_?modal)`)
	dataURL     = regexp.MustCompile(`^data:[\w.+-]+/[\w.+=; -]+;base64,`)
)

// mediaOf returns those of a body, wherever its API has them.
func mediaOf(body string) (found []medium) {
	for name, v := range gjson.Parse(body).ForEach {
		if slices.Contains([]string{"system", "messages", "input"}, name.Str) {
			found = appendMedia(found, v)
		} else if name.Str != "prompt" && name.Str != "tools" {
			found = appendLoose(found, v, mediaMember.MatchString(name.Str))
		}
	}
	return found
}

// appendLoose finds data URLs in a member of a server's own, or all its data if its name speaks of media.
func appendLoose(to []medium, v gjson.Result, isMedia bool) []medium {
	const shortest = 16 // bytes of a medium or its URL, and not of a label
	if dataURL.MatchString(v.Str) || isMedia && len(v.Str) >= shortest {
		return append(to, medium{content: v})
	}
	if v.Type == gjson.JSON {
		for _, inner := range v.ForEach {
			to = appendLoose(to, inner, isMedia)
		}
	}
	return to
}

// appendMedia takes a message or a part, or a list of them.
func appendMedia(to []medium, v gjson.Result) []medium {
	switch {
	case v.IsArray():
		for _, item := range v.ForEach {
			if dataURL.MatchString(item.Str) {
				to = append(to, medium{content: item})
			}
			to = appendMedia(to, item)
		}
	case isMedium(v):
		to = append(to, medium{longestValue(v), v.Get("uuid")})
	case v.IsObject():
		for name, member := range v.ForEach {
			switch {
			case name.Str == "content", name.Str == "output", name.Str == "source":
				to = appendMedia(to, member)
			case name.Str == "images" && member.IsArray(): // as Ollama has them
				for _, item := range member.ForEach {
					to = append(to, medium{content: item})
				}
			}
		}
	}
	return to
}

func isMedium(part gjson.Result) (is bool) {
	if !part.IsObject() {
		return false
	}
	for name, v := range part.ForEach {
		switch {
		case name.Str == "role":
			return false
		case name.Str == "source" && slices.Contains([]string{"text", "content"}, v.Get("type").Str): // a document of text
			return false
		case name.Str == "type":
			is = is || mediaPart.MatchString(v.Str)
		case v.Type != gjson.Null && name.Str != "text":
			is = is || mediaPart.MatchString(name.Str)
		}
	}
	return is
}

// longestValue returns the longest string within an object, bar its labels.
func longestValue(v gjson.Result) (longest gjson.Result) {
	for name, member := range v.ForEach {
		if member.IsObject() {
			member = longestValue(member)
		}
		if len(member.Str) > len(longest.Str) && !slices.Contains([]string{"type", "media_type", "uuid", "title", "context", "filename"}, name.Str) {
			longest = member
		}
	}
	return longest
}

// split returns any opening of a data URL, and the base64 that follows.
func (m medium) split() (opening, data string) {
	opening = dataURL.FindString(m.content.Str)
	return opening, m.content.Str[len(opening):]
}

func decoded(data string) io.Reader {
	return base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(data, "=\r\n")))
}

// whyFixed says what kind of medium m is, if it is one that cannot be varied.
func (m medium) whyFixed() string {
	opening, data := m.split()
	switch {
	case media.CanVary(decoded(data)):
		return ""
	case opening != "":
		kind, _, _ := strings.Cut(strings.TrimPrefix(opening, "data:"), ";")
		return kind
	case strings.Contains(data[:min(len(data), len("https://"))], "://"):
		return "media at a URL"
	}
	return "media in another form"
}

func (n *renewal) withOtherMedia(body string) string {
	var edits []edit
	for _, m := range mediaOf(body) {
		opening, data := m.split()
		if varied := n.media.vary(data, n.tag); varied != "" {
			edits = append(edits, edit{m.content.Index, len(m.content.Raw), `"` + opening + varied + `"`})
		}
		if m.uuid.Type == gjson.String {
			edits = append(edits, edit{m.uuid.Index + 1, 0, strings.Trim(tagText(n.tag), "[] ") + "-"})
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })
	return edited(body, edits...)
}
