package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/textfile"
)

// The limits of an agent trace.
const (
	maxSessionBytes = 512 << 20
	maxAgentTokens  = 1 << 23
	maxAgentDepth   = 16
)

// An AgentEntry is a session in WEKA's format, or one of its entries: a request, or a sub-agent.
type AgentEntry struct {
	// Of a session, or of a sub-agent.
	Entries      []AgentEntry `json:"requests"`
	ToolTokens   float64      `json:"tool_tokens"`
	SystemTokens float64      `json:"system_tokens"`
	BlockTokens  float64      `json:"block_size"`
	Scope        string       `json:"hash_id_scope"`
	Role         string       `json:"subagent_type"`

	// Of a request. Times are in seconds.
	Type    string   `json:"type"`
	Model   string   `json:"model"`
	Input   *float64 `json:"in"`
	Output  *float64 `json:"out"`
	Blocks  hashIDs  `json:"hash_ids"`
	At      float64  `json:"t"`
	Took    float64  `json:"api_time"`
	Thought *float64 `json:"think_time"`
}

// IsSubAgent tells one from a request.
func (e *AgentEntry) IsSubAgent() bool {
	return strings.EqualFold(e.Type, "subagent") || e.Entries != nil
}

// IsGlobal reports whether the hash ids of a session mean the same in the others.
func (e *AgentEntry) IsGlobal() bool { return strings.EqualFold(e.Scope, "global") }

// Pause returns the time between the answer to prev and a request. A file without think_time shows it by its other times.
func (e *AgentEntry) Pause(prev *AgentEntry) time.Duration {
	if e.Thought != nil {
		return inSeconds(*e.Thought)
	} else if prev != nil {
		return e.Since(prev.End())
	}
	return 0
}

// Since returns the time from one of the recording until a request, or 0.
func (e *AgentEntry) Since(at float64) time.Duration { return inSeconds(e.At - at) }

// End returns when a request or a sub-agent ended, in the recorded seconds of its parent.
func (e *AgentEntry) End() float64 {
	took := e.Took
	for i := range e.Entries {
		took = max(took, e.Entries[i].End())
	}
	return e.At + took
}

func inSeconds(seconds float64) time.Duration {
	const longest = 1e9
	return time.Duration(min(max(seconds, 0), longest) * float64(time.Second))
}

// hashIDs holds a number for each id. A trace has hundreds of millions, which are too many for reflection.
type hashIDs []uint64

func (ids *hashIDs) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if data[0] != '[' || bytes.ContainsAny(data[1:], "[{") || bytes.Contains(data, []byte("null")) {
		return fmt.Errorf("hash_ids is %.40q, and not a list of ids", data)
	}
	*ids = make(hashIDs, 0, bytes.Count(data, []byte(","))+1)
	for id := range bytes.SplitSeq(data[1:len(data)-1], []byte(",")) {
		if id = bytes.TrimSpace(id); len(id) > 0 {
			*ids = append(*ids, crc64.Checksum(bytes.TrimSuffix(bytes.Trim(id, `"`), []byte(".0")), idTable))
		}
	}
	return nil
}

var beginsSession = regexp.MustCompile(`^\s*(\[\s*)?\{(?s:.*?)"(?i:requests)"\s*:\s*\[\s*[{\]]`)

// IsAgentTrace reports whether a path is that of a folder, or of a file whose entries have requests of their own.
func IsAgentTrace(path string) bool {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return true
	}
	is, _ := open(path, maxFileBytes, func(r io.Reader) (bool, error) { // the reader of other traces has the error
		const opening = 64 << 10
		_, head, err := openText(r)
		head = head[:min(len(head), opening)]
		return beginsSession.Match(head) && !json.Valid(firstLineWithout(head, `"requests"`)), err
	})
	return is
}

// firstLineWithout returns the first line of a text, or nothing if it holds a name.
func firstLineWithout(text []byte, name string) []byte {
	line, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	if bytes.Contains(bytes.ToLower(line), []byte(name)) {
		return nil
	}
	return line
}

var namedJSON = regexp.MustCompile(`(?i)^[^.].*\.(json|jsonl|ndjson)(\.gz)?$`)

// AgentFiles returns the files of an agent trace in the order of their names, and what else its folder holds.
func AgentFiles(path string) (files, others []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil, err
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		if namedJSON.MatchString(e.Name()) && !e.IsDir() {
			files = append(files, filepath.Join(path, e.Name()))
		} else if !strings.HasPrefix(e.Name(), ".") {
			others = append(others, e.Name())
		}
	}
	if files == nil && err == nil {
		err = fmt.Errorf("%s is a folder, and so taken for an agent trace, but has no .json file", path)
	}
	return files, others, err
}

// AgentSessions yields the sessions of one file: one, several in a row, or a list of them. It ends after an error, which names the file.
func AgentSessions(path string) iter.Seq2[*AgentEntry, error] {
	return stream(path, func(text *bufio.Reader, head []byte, visit visitor[*AgentEntry]) error {
		tooLarge := fmt.Errorf("it is over the limit of %s", textfile.Size(maxSessionBytes))
		window := &textfile.Bounded{R: text, Left: maxSessionBytes, Err: tooLarge}
		dec := json.NewDecoder(window)
		inList := bytes.HasPrefix(bytes.TrimSpace(head), []byte("["))
		if inList {
			_, _ = dec.Token() // the bracket
		}
		n := 1
		for ; dec.More(); n++ {
			session := new(AgentEntry)
			if err := cmp.Or(inWords(dec.Decode(session)), session.checkSession()); err != nil {
				return fmt.Errorf("session %d: %w", n, err)
			}
			if err := visit(session, nil, nil); err != nil {
				return err
			}
			window.Left = maxSessionBytes
		}
		if end, err := dec.Token(); inList && end != json.Delim(']') || !inList && !errors.Is(err, io.EOF) {
			return fmt.Errorf("after session %d: %w", n-1, inWords(cmp.Or(err, io.ErrUnexpectedEOF)))
		}
		return nil
	})
}

// inWords says what is wrong with a file, and nothing of the types that it is read into.
func inWords(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "a session"), wrong.Value)
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not valid JSON: %w", err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is cut short")
	}
	return err
}

func isCount(n float64) bool { return n >= 0 && n <= maxAgentTokens && n == float64(int(n)) }

func (e *AgentEntry) checkSession() error {
	switch {
	case e.Entries == nil:
		return errors.New("it has no list of requests, as every session of an agent trace has")
	case !isCount(e.BlockTokens):
		return fmt.Errorf("block_size is %g", e.BlockTokens)
	case e.Scope != "" && !e.IsGlobal() && !strings.EqualFold(e.Scope, "local"):
		return fmt.Errorf("hash_id_scope is %.40q, and neither local nor global", e.Scope)
	}
	return e.checkEntries(0)
}

func (e *AgentEntry) checkEntries(depth int) error {
	if depth > maxAgentDepth {
		return fmt.Errorf("its sub-agents are nested deeper than the limit of %d", maxAgentDepth)
	}
	if !isCount(e.ToolTokens) || !isCount(e.SystemTokens) {
		return fmt.Errorf("tool_tokens and system_tokens must be whole numbers from 0 to %d", maxAgentTokens)
	}
	for i := range e.Entries {
		var err error
		switch r := &e.Entries[i]; {
		case r.IsSubAgent():
			err = r.checkEntries(depth + 1)
		case r.Input == nil || r.Output == nil:
			err = errors.New("it lacks in or out, the tokens of its prompt and of its answer")
		case !isCount(*r.Input) || !isCount(*r.Output):
			err = fmt.Errorf("in and out must be whole numbers from 0 to %d", maxAgentTokens)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}
