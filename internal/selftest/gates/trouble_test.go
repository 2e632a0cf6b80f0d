package gates_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func refusing(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, message, status) }
}

func TestBadInputEndsQuicklyAndChangesNothing(t *testing.T) {
	t.Parallel()
	small := []string{"ttft.prompt_lengths=128", "ttft.repeats=1", "ttft.max_rounds=1", "serving.num_requests=2", "serving.output_tokens=2", "serving.max_rounds=1"}
	stall := listing(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		hang(r)
	})
	type trouble struct {
		server  http.Handler // nil is one that has stopped
		setting string
		says    string
	}
	atOnce(t, map[string]trouble{
		"dead":             {nil, "reset", "cannot connect.*check url and that the server runs"},
		"loading":          {refusing(http.StatusServiceUnavailable, "Loading model"), "reset", "http 503: Loading model.*set wait_ready_s"},
		"never ready":      {refusing(http.StatusServiceUnavailable, "Loading model"), "wait_ready_s=0.3", "not ready after waiting 300ms"},
		"wrong path":       {http.NotFoundHandler(), "reset", "http 404.*check url"},
		"a web page":       {refusing(http.StatusOK, "<html>"), "reset", "lists no model"},
		"401 at the probe": {refusing(http.StatusUnauthorized, "no"), "reset", "http 401.*set api_key"},
		"401 later":        {listing(refusing(http.StatusUnauthorized, "no")), "reset", "http 401.*set api_key"},
		"stalled stream":   {stall, "request_timeout_s=1", `no complete answer within 1s \(request_timeout_s\)`},
		"small context":    {&fake{context: 100}, "reset", "context is too small.*lower (ttft.prompt_lengths|serving.input_tokens)"},
		"damaged baseline": {&fake{}, "reset", `(ttft-cold|serving-chat)-fake-\w+\.json`},
	}, func(t *testing.T, c trouble) {
		const tests = "(TestTTFT|TestServing)/cold"
		u := testsupport.NewUser(t)
		require.Zero(t, u.Test(tests, append(small, "update", "url="+serve(t, &fake{}))...).Status)
		baselines := filepath.Join(u.Dir, "testdata")
		if strings.HasSuffix(t.Name(), "baseline") {
			for path, text := range contents(t, baselines) {
				require.NoError(t, os.WriteFile(path, []byte(text[:len(text)/2]), 0o600))
			}
		}
		stored := contents(t, baselines)
		require.NotEmpty(t, stored)

		srv := httptest.NewServer(c.server)
		defer srv.Close()
		if c.server == nil {
			srv.Close()
		}
		began := time.Now()
		res := u.Test(tests, append(small, "update", "url="+srv.URL, c.setting)...)
		assert.Less(t, time.Since(began), 20*time.Second)
		assert.Equal(t, 1, res.Status)
		require.GreaterOrEqual(t, len(res.Reports), 2, res.Output)
		for _, r := range res.Reports {
			assert.Equal(t, report.Fail, r.Verdict)
			assert.Regexp(t, c.says, r.Reasons[0])
			for _, name := range []string{"report.txt", "report.json", "requests.jsonl"} {
				assert.FileExists(t, filepath.Join(u.OutputDir(), r.Dir, name))
			}
		}
		assert.Equal(t, stored, contents(t, baselines))
	})
}

func TestWaitReady(t *testing.T) {
	t.Parallel()
	var probes atomic.Int64
	ready := &fake{}
	cfg := config(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if probes.Add(1) <= 2 {
			http.Error(w, "Loading model", http.StatusServiceUnavailable)
			return
		}
		ready.ServeHTTP(w, r)
	}))
	cfg.WaitReady = time.Minute
	assert.Equal(t, 2, run(t, cold, cfg, report.Info).Requests.OK)
}

func TestInterruptedRunKeepsWhatItMeasured(t *testing.T) {
	t.Parallel()
	for _, c := range []gates.Check{cold, serving} {
		ctx, interrupt := context.WithCancelCause(t.Context())
		var sent atomic.Int64
		server := &fake{}
		cfg := config(t, listing(func(w http.ResponseWriter, r *http.Request) {
			if sent.Add(1) <= 3 {
				server.complete(w, r)
				return
			}
			interrupt(errors.New("stopped by hand"))
			hang(r)
		}))
		cfg.Warmup, cfg.Update, cfg.TTFT.Repeats, cfg.Serving.Concurrency = false, true, 8, new(1)
		result := gates.Run(ctx, c, cfg)
		interrupt(nil)
		assert.Equal(t, report.Fail, result.Report.Verdict)
		assert.Contains(t, result.Report.Reasons[0], "stopped by hand")
		assert.Equal(t, 3, result.Report.Requests.OK)
		var lines strings.Builder
		require.NoError(t, result.WriteRequests(&lines))
		assert.Equal(t, 4, strings.Count(lines.String(), "\n"))
		assert.Empty(t, contents(t, cfg.BaselineDir))
	}
}

func TestSecretsReachNoOutput(t *testing.T) {
	t.Parallel()
	const key, header, password = "sk-key/4711", "tenant-0815", "hunter2-pass"
	basic := base64.StdEncoding.EncodeToString([]byte("me:" + password))
	echo := func(r *http.Request) string {
		_, given, _ := r.BasicAuth()
		return fmt.Sprintf("%q", "echo: "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Tenant")+" "+given)
	}
	inStream := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `data: {"error":{"message":%s}}`+"\n\n", echo(r))
	}
	inRefusal := func(w http.ResponseWriter, r *http.Request) { http.Error(w, echo(r), http.StatusInternalServerError) }
	atOnce(t, map[string]http.Handler{
		"at the probe": http.HandlerFunc(inRefusal),
		"in a refusal": listing(inRefusal),
		"in a stream":  listing(inStream),
		"in a model's name": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				fmt.Fprintf(w, `{"data":[{"id":%s}]}`, echo(r))
				return
			}
			new(fake).complete(w, r)
		}),
	}, func(t *testing.T, h http.Handler) {
		url := strings.Replace(serve(t, h), "//", "//me:"+password+"@", 1)
		u, output := testsupport.NewUser(t), ""
		for _, apiKey := range []string{key, ""} {
			output += u.Test("TestTTFT|TestServing|TestPaired", "url="+url, "against="+url, "api_key="+apiKey, "headers=X-Tenant: "+header, "update",
				"ttft.prompt_lengths=32", "ttft.repeats=1", "ttft.max_rounds=1", "serving.num_requests=2", "serving.max_rounds=1", "serving.max_turns=6").Output
		}
		require.Contains(t, output, "echo:")
		files := contents(t, u.Dir)
		files["the output"] = output
		for path, text := range files {
			for _, secret := range []string{"sk-key", header, password, basic} {
				assert.False(t, strings.Contains(path+text, secret), "%s holds %s", path, secret)
			}
		}
	})
}
