package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/secret"
)

// The errors about headers say where and never what: even a bad name may be a
// secret in the wrong place.
var errHeaderForm = errors.New(`want "Name: value" pairs with commas between, or a map of names to values`)

var headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

func parseHeaders(text string) (http.Header, error) {
	if strings.HasPrefix(text, "{") {
		return parseHeaderMap(text)
	}
	h := http.Header{}
	for line := range strings.Lines(text) {
		var last []string
		for part := range strings.SplitSeq(line, ",") {
			name, value, found := strings.Cut(strings.TrimSpace(part), ":")
			name = strings.TrimSpace(name)
			switch {
			case strings.TrimSpace(part) == "":
			case found && headerName.MatchString(name) && !strings.HasPrefix(value, "//"):
				h.Add(name, strings.TrimSpace(value))
				last = h.Values(name)
			case last == nil || len(last[len(last)-1]) > maxHeaderBytes:
				return nil, errHeaderForm
			default: // a comma within a value, as in "Accept: a, b"
				last[len(last)-1] = strings.TrimSpace(last[len(last)-1] + "," + part)
			}
		}
	}
	return h, nil
}

// maxHeaderBytes is well above what servers accept in one header.
const maxHeaderBytes = 64 << 10

func parseHeaderMap(text string) (http.Header, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, errHeaderForm
	}
	pairs, err := entries(root)
	if err != nil {
		return nil, errHeaderForm
	}
	h := http.Header{}
	for _, p := range pairs {
		values, ok := headerValues(p.value)
		if !ok || isNull(p.value) {
			return nil, errHeaderForm
		}
		for _, v := range values {
			h.Add(p.key, strings.TrimSpace(v))
		}
	}
	return h, nil
}

// headerValues takes a bare {session} for text, though to YAML it is a map.
func headerValues(n *yaml.Node) (values []string, ok bool) {
	if n = resolve(n); n.Kind == yaml.MappingNode && n.Style == yaml.FlowStyle && len(n.Content) == 2 && n.Content[1].Value == "" && isNull(n.Content[1]) {
		return []string{"{" + n.Content[0].Value + "}"}, true
	}
	return scalars(n)
}

func checkHeaders(h http.Header) error {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if !headerName.MatchString(name) {
			return errors.New("a name is empty, or has a space, a colon or another character that HTTP forbids")
		}
		if slices.ContainsFunc(h[name], hasControl) {
			return fmt.Errorf("the value of %s has a line break or another control character", quote(name))
		}
	}
	return nil
}

func hasControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

func formatHeaders(h http.Header) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if !headerName.MatchString(name) {
			name = secret.Masked
		}
		pairs = append(pairs, name+": "+secret.Masked)
	}
	return strings.Join(pairs, ", ")
}

// parseMembers reads the members of a JSON object, written in JSON or YAML.
func parseMembers(text string) (map[string]json.RawMessage, error) {
	if !json.Valid([]byte(text)) {
		root, err := parseYAML(text)
		if err == nil {
			text, err = toJSON(root)
		}
		if err != nil {
			return nil, fmt.Errorf("neither JSON nor YAML: %w", err)
		}
	}
	var compact bytes.Buffer
	var members map[string]json.RawMessage
	if json.Compact(&compact, []byte(text)) != nil || json.Unmarshal(compact.Bytes(), &members) != nil {
		return nil, errors.New(`want a map, such as {"ignore_eos": true}`)
	}
	return members, nil
}

func checkMembers(members map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if raw := members[name]; raw != nil && !json.Valid(raw) {
			return fmt.Errorf("the member %s is not valid JSON", quote(name))
		}
	}
	return nil
}

func formatMembers(members map[string]json.RawMessage) string {
	if len(members) == 0 {
		return ""
	}
	return secret.HideMembers(marshal(members), secret.Masked)
}

// marshal leaves text such as <|end|> readable. It is empty for a value that
// JSON cannot hold.
func marshal(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if enc.Encode(v) != nil {
		return ""
	}
	return strings.TrimSpace(b.String())
}

// toJSON keeps the order of keys, which a schema in a request may depend on.
func toJSON(n *yaml.Node) (string, error) {
	var parts []string
	switch n = resolve(n); n.Kind {
	case yaml.MappingNode:
		pairs, err := entries(n)
		if err != nil {
			return "", err
		}
		for _, p := range pairs {
			value, err := toJSON(p.value)
			if err != nil {
				return "", err
			}
			parts = append(parts, marshal(p.key)+":"+value)
		}
		return "{" + strings.Join(parts, ",") + "}", nil
	case yaml.SequenceNode:
		for _, item := range n.Content {
			value, err := toJSON(item)
			if err != nil {
				return "", err
			}
			parts = append(parts, value)
		}
		return "[" + strings.Join(parts, ",") + "]", nil
	}

	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return "null", nil
	case n.Style == 0 && (tag == "!!bool" || strings.EqualFold(n.Value, "yes") || strings.EqualFold(n.Value, "no")):
		b, err := parseBool(n.Value)
		return marshal(b), err
	case tag == "!!int" || tag == "!!float" || tag == "!!bool":
		if json.Valid([]byte(n.Value)) {
			return n.Value, nil
		}
		var v any
		if n.Decode(&v) != nil || marshal(v) == "" {
			return "", errorAt(n.Line, "JSON cannot hold the value %s", quote(n.Value))
		}
		return marshal(v), nil
	}
	return marshal(n.Value), nil
}

// Secrets returns the settings of g that may hold a secret.
func (g Gates) Secrets() secret.Sources {
	s := g.commandSecrets()
	s.APIKey, s.Headers, s.Body = g.APIKey, g.Headers, g.ExtraBody
	s.URLs = append(splitURLs(g.Server.Metrics), g.URL, g.Against, g.Proxy, g.GPU.Source, withAPort(g.Server.Profile))
	return s
}
