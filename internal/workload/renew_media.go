package workload

import (
	"cmp"
	"encoding/base64"
	"hash/crc64"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/media"
	"github.com/tarebench/tare/internal/spool"
)

// A medium is an image, a sound, a video or a file in a body.
type medium struct {
	content gjson.Result // its data, or what names it
	uuid    gjson.Result // under which vLLM caches it, in place of its content
}

var (
	mediaPart = regexp.MustCompile(`^((input_)?(image|audio|video|file|document)(_url|_embeds|_pil)?|computer_screenshot)$`)
	dataURL   = regexp.MustCompile(`^data:[\w.+-]+/[\w.+=; -]+;base64,`)
)

// mediaOf returns those of a body, wherever its API has them.
func mediaOf(body string) (found []medium) {
	for name, v := range gjson.Parse(body).ForEach {
		if slices.Contains([]string{"system", "messages", "input"}, name.Str) {
			found = appendMedia(found, v)
		}
	}
	return found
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

// variedMedia keeps those of one pass in a temporary file, since varying takes far longer than sending.
type variedMedia struct {
	failed func(error) // hears of one that seemed as if it could be varied

	mu     sync.Mutex
	file   *os.File
	size   int64
	places map[uint64]*io.SectionReader // by the sum of the original; nil for one that stays as it is
}

// vary takes and returns base64, which is empty if the medium stays as it is.
func (v *variedMedia) vary(data string, tag uint64) string {
	sum := crc64.Checksum([]byte(data), sumTable)
	v.mu.Lock()
	place, known := v.places[sum]
	v.mu.Unlock()
	var varied []byte
	var err error
	switch {
	case place != nil:
		varied = make([]byte, place.Size())
		_, err = place.ReadAt(varied, 0)
	case !known && media.CanVary(decoded(data)):
		varied, err = media.Vary(decoded(data), seeded(tag, sum))
		err = cmp.Or(err, v.keep(sum, varied))
	}
	if err != nil {
		v.failed(err)
		return ""
	}
	return base64.StdEncoding.EncodeToString(varied)
}

func (v *variedMedia) keep(sum uint64, varied []byte) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.file == nil {
		v.places = map[uint64]*io.SectionReader{}
		if v.file, err = spool.New(); err != nil {
			return err
		}
	}
	v.places[sum] = nil
	if _, err := v.file.WriteAt(varied, v.size); err != nil || varied == nil {
		return err
	}
	v.places[sum] = io.NewSectionReader(v.file, v.size, int64(len(varied)))
	v.size += int64(len(varied))
	return nil
}
