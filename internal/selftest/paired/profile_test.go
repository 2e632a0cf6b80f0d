package paired_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestARedGateLeavesAProfile(t *testing.T) {
	for name, c := range map[string]struct {
		routes, profile, objective string
		says, calls                string
	}{
		"of vLLM or SGLang": {"/start_profile /stop_profile", "true", "1", "the trace is on the server's disk", "^c+SccT$"},
		"of Go, at a URL":   {"/own/profile", "URL/own/profile", "1", "go tool pprof", "^c+(Gcc|cGc|ccG)$"},
		"with no profiler":  {"", "true", "1", "there is no profile: /start_profile: ", "^c+$"},
		"of no green gate":  {"/start_profile /stop_profile", "true", "60000", "PASS", "^c+$"},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var calls string
			called := func(letter string) int {
				mu.Lock()
				defer mu.Unlock()
				calls += letter
				return strings.Count(calls, "c")
			}
			mux, server, profiled := http.NewServeMux(), script{overhead: 5 * ms}.handler(), make(chan struct{})
			mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && called("c") == 4 {
					close(profiled)
				}
				server.ServeHTTP(w, r)
			})
			for route := range strings.FieldsSeq(c.routes) {
				mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						called(map[string]string{"/start_profile": "S", "/stop_profile": "T"}[route])
						return
					}
					called("G")
					<-profiled
					_, _ = w.Write([]byte("\x1f\x8b\x08" + r.FormValue("seconds")))
				})
			}
			front := httptest.NewServer(mux)
			defer front.Close()
			u := testsupport.NewUser(t)
			res := u.Tare("run", "serving", "--url", front.URL, "--server.profile", strings.Replace(c.profile, "URL", front.URL, 1),
				"--serving.slo.ttft_ms", c.objective, "--serving.num_requests", "2", "--warmup=false")
			assert.Contains(t, res.Output, c.says)
			assert.Regexp(t, c.calls, calls)
			assert.Equal(t, 2, res.Report().Requests.Scheduled)
			if c.says == "go tool pprof" {
				data, err := os.ReadFile(filepath.Join(u.OutputDir(), res.Report().Dir, "profile.pb.gz"))
				require.NoError(t, err)
				assert.Regexp(t, `^[1-9]`, string(data[3:]), "it asks for whole seconds")
			}
		})
	}
}
