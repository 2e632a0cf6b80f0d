package gates_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A script is one of the cases that testdata/streams/README.md describes.
type script struct {
	Endpoint, End string
	Status        int
	Headers       map[string]string
	Writes        []struct {
		AtMS   int `json:"at_ms"`
		Data   string
		Base64 []byte
	}
	Expect json.RawMessage
}

func (s script) play(w http.ResponseWriter, r *http.Request) {
	began, control := time.Now(), http.NewResponseController(w)
	for name, value := range s.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(s.Status)
	for _, write := range s.Writes {
		_ = control.Flush() // a client that has left shows in the test
		time.Sleep(time.Until(began.Add(time.Duration(write.AtMS) * time.Millisecond)))
		_, _ = w.Write(append([]byte(write.Data), write.Base64...))
	}
	_ = control.Flush()
	switch s.End {
	case "abort":
		panic(http.ErrAbortHandler)
	case "hang":
		hang(r)
	}
}

func TestEveryStreamCaseThroughTestServing(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(testsupport.Path("testdata", "streams", "cases", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	scripts := map[string]script{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		var s script
		require.NoError(t, json.Unmarshal(data, &s))
		scripts[filepath.Base(path)] = s
	}

	atOnce(t, scripts, func(t *testing.T, s script) {
		res := testsupport.NewUser(t).Test("TestServing", "url="+serve(t, listing(s.play)), "serving.pathway="+s.Endpoint,
			"serving.num_requests=1", "warmup=false", "request_timeout_s=3")
		lines := res.Lines(res.Report())
		require.Len(t, lines, 1)
		line, err := json.Marshal(lines[0])
		require.NoError(t, err)
		expect := gjson.ParseBytes(s.Expect)
		for name, want := range expect.Map() {
			switch got := gjson.GetBytes(line, name); {
			case name == "error_contains":
				assert.Contains(t, lines[0].Error, want.Str)
			case (name == "ttft_ms" || name == "ttfc_ms") && want.Type == gjson.Number:
				// A stall can only make a write later than its script.
				assert.GreaterOrEqual(t, got.Num, want.Num-1, name)
			default:
				assert.Equal(t, want.Raw, got.Raw, name)
			}
		}
		if l := lines[0]; l.TTFT != nil {
			assert.LessOrEqual(t, *l.TTFC, *l.TTFT)
			assert.LessOrEqual(t, *l.TTFT, *l.E2E)
		}
		assert.Equal(t, expect.Get("outcome").Str == "ok", res.Status == 0, res.Output)
	})
}
