package clients

import "encoding/base64"

func (i Image) base64() string { return view(base64.StdEncoding.AppendEncode(nil, i.Data)) }

// A turn is a message of a request, whose content is text or a list of parts.
type turn struct {
	Type    string `json:"type,omitempty"`
	Role    string `json:"role"`
	Content any    `json:"content"`
}

// A part is a piece of text or an image, whose URL each API gives in its own way.
type part[URL any] struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL URL    `json:"image_url,omitzero"`
	Detail   string `json:"detail,omitempty"`
}

// turnsOf returns the messages of a request, each of the given type. Images follow the text, so that a
// conversation still begins as it did in the turn before.
func turnsOf[URL any](req Request, kind, textKind string, imagePart func(url string) part[URL]) []turn {
	turns := make([]turn, 0, len(req.History())+1)
	for _, m := range req.History() {
		turns = append(turns, turn{kind, m.Role, m.Content})
	}
	if len(req.Images()) == 0 {
		return append(turns, turn{kind, "user", req.Prompt})
	}
	parts := []part[URL]{{Type: textKind, Text: req.Prompt}}
	for _, image := range req.Images() {
		parts = append(parts, imagePart("data:"+image.MediaType+";base64,"+req.long.mark(image.base64())))
	}
	return append(turns, turn{kind, "user", parts})
}
