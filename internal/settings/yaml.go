package settings

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/escape"
)

// Bounds on a document once its aliases are followed.
const (
	maxExpandedBytes = 4 << 20
	maxDepth         = 64
)

// A lineError is a fault at one line of a YAML text.
type lineError struct {
	line int
	msg  string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.msg) }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

// lineOpening is a line up to its value. Text copied from a web page has
// no-break spaces there, and YAML would take an indent of them for part of a key.
var lineOpening = regexp.MustCompile(`(?m)^[ \x{A0}-]*([\w.-]+[ \x{A0}]*:[ \x{A0}]*)?`)

// parseYAML returns the one document in text, or a null. The tree is safe to
// walk through its aliases.
func parseYAML(text string) (*yaml.Node, error) {
	text = lineOpening.ReplaceAllStringFunc(text, func(s string) string { return strings.ReplaceAll(s, "\u00A0", " ") })
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for dec := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		if len(doc.Content) == 0 || isNull(doc.Content[0]) {
			continue
		}
		if !isNull(root) {
			return nil, errorAt(doc.Line, "a second YAML document begins here; keep one to a file")
		}
		root = doc.Content[0]
	}
	if left := maxExpandedBytes; !fits(root, &left, maxDepth) {
		return nil, fmt.Errorf("with its aliases written out, the YAML is over %d MiB or %d levels deep", maxExpandedBytes>>20, maxDepth)
	}
	return root, nil
}

func fits(n *yaml.Node, left *int, depth int) bool {
	n = resolve(n)
	if *left -= len(n.Value) + 4; *left < 0 || depth == 0 {
		return false
	}
	for _, child := range n.Content {
		if !fits(child, left, depth-1) {
			return false
		}
	}
	return true
}

var (
	parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	codeFence     = regexp.MustCompile("(?m)^```")
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

func syntaxError(text string, err error) error {
	m := parserMessage.FindStringSubmatch(err.Error())
	if m == nil {
		return errors.New("not valid YAML")
	}
	if strings.Contains(m[2], "anchor '") {
		// The parser quotes the name, which may be a key that begins with a star.
		return errors.New("an alias names no anchor; put a value that begins with * in quotes")
	}
	lineAt := func(at []int) int { return 1 + strings.Count(text[:at[0]], "\n") }
	if at := codeFence.FindStringIndex(text); at != nil {
		return errorAt(lineAt(at), "a Markdown code fence is not YAML; remove this line")
	}
	if at := tabIndent.FindStringIndex(text); at != nil && strings.Contains(m[2], "character") {
		return errorAt(lineAt(at), "indented with a tab; YAML takes only spaces")
	}
	if line, err := strconv.Atoi(m[1]); err == nil {
		return errorAt(line, "not valid YAML: %s", escape.Line(m[2]))
	}
	return fmt.Errorf("not valid YAML: %s", escape.Line(m[2]))
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	n = resolve(n)
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// scalars returns the text of a scalar, or of each item of a list of scalars.
func scalars(n *yaml.Node) (texts []string, ok bool) {
	items := []*yaml.Node{n}
	if isNull(n) {
		return nil, true
	} else if n = resolve(n); n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	for _, item := range items {
		if item = resolve(item); item.Kind != yaml.ScalarNode {
			return nil, false
		}
		texts = append(texts, item.Value)
	}
	return texts, true
}

// An entry is one key of a YAML map.
type entry struct {
	key   string
	line  int
	value *yaml.Node // never an alias
}

// entries lists a map's own keys, then those that it merges in with "<<".
func entries(n *yaml.Node) ([]entry, error) {
	if isNull(n) {
		return nil, nil
	}
	if n = resolve(n); n.Kind != yaml.MappingNode {
		return nil, errorAt(n.Line, `want "name: value" lines here, with a space after each colon`)
	}
	var own []entry
	var merged []*yaml.Node
	seen := map[string]int{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value, line := resolve(n.Content[i]), resolve(n.Content[i+1]), n.Content[i].Line
		switch first, repeated := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, errorAt(line, "a key must be a name, not a list or a map")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			return nil, errorAt(line, "%s is given twice, first on line %d", quoteName(key.Value), first)
		default:
			seen[key.Value] = line
			own = append(own, entry{key.Value, line, value})
		}
	}
	for _, m := range merged {
		more, err := entries(m)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if _, ok := seen[e.key]; !ok {
				seen[e.key] = e.line
				own = append(own, e)
			}
		}
	}
	return own, nil
}
