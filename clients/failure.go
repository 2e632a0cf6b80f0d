package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/tarebench/tare/internal/escape"
)

// The causes of failure. A refusal's cause is its status, such as "http 429".
const (
	CauseConnect     = "cannot connect"
	CauseTimeout     = "timeout"
	CauseInterrupted = "interrupted"
	CauseServer      = "error from the server"
	CauseIncomplete  = "incomplete answer"
	CauseNoOutput    = "no output"
	CauseLimit       = "past a size limit"
	CauseAborted     = "aborted by the server"
	CauseBadCount    = "impossible token count"
	CauseOther       = "error"

	CauseCancelled = "cancelled" // is no failure: the client left, as Request.LeaveAfter asked
)

// An Error is a failed request.
type Error struct {
	Cause  string // groups like failures
	Status int    // of an HTTP refusal, or 0
	Text   string // may come from the server

	OutOfFiles bool // as in Record
}

func (e *Error) Error() string { return e.Cause + ": " + e.Text }

// Stopped returns the Error of a request whose context has ended.
func Stopped(ctx context.Context) *Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &Error{Cause: CauseTimeout, Text: context.Cause(ctx).Error()}
	}
	return &Error{Cause: CauseInterrupted, Text: context.Cause(ctx).Error()}
}

// explain turns any failure of a call into an *Error without secrets.
func (c *Builtin) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	e, known := errors.AsType[*Error](err)
	switch {
	case ctx.Err() != nil && (!known || e.Cause == CauseConnect || e.Cause == CauseIncomplete):
		e = Stopped(ctx) // closing the connection is how a call is stopped
	case !known:
		e = &Error{Cause: CauseIncomplete, Text: "the connection broke before the answer was complete: " + err.Error()}
	}
	// Secrets go first, since a cut could leave half of one. The text may have
	// been cut already, by a limit or by the server.
	text := c.hider.HideTruncated(e.Text)
	return &Error{Cause: e.Cause, Status: e.Status, Text: escape.Cut(text, maxErrorText-64), OutOfFiles: e.OutOfFiles}
}

// refusal returns the error of a response whose status is not the wanted one.
func refusal(resp *http.Response, body io.Reader) error {
	data, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // whatever came is evidence
	text := cmp.Or(escape.ServerWords(string(data)), http.StatusText(resp.StatusCode))
	if to := resp.Header.Get("Location"); to != "" && resp.StatusCode/100 == 3 {
		text = "a redirect to " + to + ", which tare does not follow; use that address if it is the right one"
	}
	return &Error{Cause: fmt.Sprintf("http %d", resp.StatusCode), Status: resp.StatusCode, Text: text}
}

// withPath adds the path that was sent to an error that may be the path's fault.
func withPath(err error, method, path string) error {
	if !lacksRoute(err) {
		return err
	}
	e, _ := errors.AsType[*Error](err)
	return &Error{Cause: e.Cause, Status: e.Status, Text: method + " " + path + ": " + e.Text}
}

func lacksRoute(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed)
}

// retryAfter returns the wait that a refusal asks for: 0 if it does not, and else at least 1 ns.
func retryAfter(h http.Header) time.Duration {
	const longest = 365 * 24 * time.Hour
	bounded := func(nanoseconds float64) time.Duration {
		return time.Duration(min(max(nanoseconds, 1), float64(longest)))
	}

	millis, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64)
	if err == nil && !math.IsNaN(millis) {
		return bounded(millis * float64(time.Millisecond))
	}
	seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64)
	if err == nil && !math.IsNaN(seconds) {
		return bounded(seconds * float64(time.Second))
	}
	if until, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		now, err := http.ParseTime(h.Get("Date")) // the server's clock may differ from ours
		if err != nil {
			now = time.Now()
		}
		return bounded(float64(until.Sub(now)))
	}
	if h.Values("Retry-After") != nil || h.Values("Retry-After-Ms") != nil {
		return time.Nanosecond
	}
	return 0
}
