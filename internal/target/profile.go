package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/settings"
)

const (
	profilerStart = time.Minute      // torch's takes seconds
	profilerStop  = 30 * time.Minute // it writes its trace first, which takes 10 minutes for a large model
	longestSample = 5 * time.Minute  // of a Go profile
)

// Profile has the server profile itself during a round, which takes about so long. With no URL it asks as vLLM and SGLang
// want, which keep the trace, and else for a Go profile, which it returns.
func (c *Conn) Profile(ctx context.Context, given string, length time.Duration, round func(context.Context) error) (goProfile []byte, err error) {
	if given != "" {
		u, _ := url.Parse(strings.ReplaceAll(given, settings.PortMark, c.pages.Root.Port())) // the settings have been validated
		goProfile, err = c.goProfile(ctx, u, length, round)
		return goProfile, c.hide(err)
	}
	refusal := c.post(ctx, "start_profile", profilerStart)
	if refusal == nil {
		err = round(ctx)
		progress.Begin(ctx, "waiting for the server to write its trace", 0)
		wait := profilerStop
		if ctx.Err() != nil { // a profiler that is left on would slow the server for good
			ctx, wait = context.WithoutCancel(ctx), time.Second
		}
		return nil, c.hide(cmp.Or(err, c.post(ctx, "stop_profile", wait)))
	}
	goProfile, err = c.goProfile(ctx, c.pages.Root.JoinPath("debug/pprof/profile"), length, round)
	if err != nil {
		err = fmt.Errorf("%w; %w; vLLM needs --profiler-config, SGLang SGLANG_TORCH_PROFILER_DIR, and a Go server net/http/pprof", refusal, err)
	}
	return goProfile, c.hide(err)
}

func (c *Conn) hide(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(c.hider.Hide(err.Error()))
}

func (c *Conn) post(ctx context.Context, path string, wait time.Duration) error {
	if _, err := c.pages.Do(ctx, http.MethodPost, c.pages.Root.JoinPath(path), wait); err != nil {
		return fmt.Errorf("/%s: %w", path, err)
	}
	return nil
}

// goProfile must say ahead how long it is to last. The round ends with it.
func (c *Conn) goProfile(ctx context.Context, u *url.URL, length time.Duration, round func(context.Context) error) ([]byte, error) {
	if path := strings.Trim(u.Path, "/"); path == "" || path == "debug/pprof" {
		u.Path = "/debug/pprof/profile"
	}
	query := u.Query()
	seconds, err := strconv.Atoi(query.Get("seconds"))
	if err != nil {
		seconds = int(min(length, longestSample)/time.Second) + 1
		query.Set("seconds", strconv.Itoa(seconds))
		u.RawQuery = query.Encode()
	}
	sampling, sampled := context.WithCancel(ctx)
	defer sampled()
	roundErr := make(chan error, 1)
	go func() {
		const refusalWait = 100 * time.Millisecond
		pause(sampling, refusalWait)
		err := round(sampling)
		if sampling.Err() != nil {
			err = nil
		}
		roundErr <- err
	}()
	data, err := c.pages.Do(ctx, http.MethodGet, u, time.Duration(seconds)*time.Second+profilerStart)
	sampled()
	if err == nil && strings.HasPrefix(http.DetectContentType(data), "text/") {
		err = errors.New("it answered with text, and not with a profile")
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", u.Path, err)
	}
	return data, cmp.Or(<-roundErr, err)
}
