package target

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tarebench/tare/clients"
)

// isStarting reports whether e is what a server does while it starts. A port
// forwarder in front of one accepts the connection and then closes it.
func isStarting(e *clients.Error) bool {
	return e.Status == http.StatusServiceUnavailable || e.Status == http.StatusBadGateway || e.Cause == clients.CauseIncomplete ||
		e.Cause == clients.CauseConnect && !strings.Contains(e.Text, "tls:")
}

func listHint(e *clients.Error) string {
	switch {
	case e.Status == http.StatusServiceUnavailable:
		return "; if it is still loading, set wait_ready_s"
	case e.Status == http.StatusNotFound:
		return "; check url, which should be the server's base, such as http://127.0.0.1:8000"
	case strings.Contains(e.Text, "x509:"):
		return "; to trust a private certificate, set ca_file"
	case strings.Contains(e.Text, "tls:"):
		return "; check whether url should start with http or https"
	case isStarting(e):
		return "; check url and that the server runs, or set wait_ready_s to wait for it"
	}
	return keyHint(e.Status)
}

func keyHint(status int) string {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return "; set api_key (TARE_API_KEY) to a key that the server accepts"
	}
	return ""
}

var (
	tooLong       = regexp.MustCompile(`(?i)context[ _](size|length|window|limit)|too (long|large|many tokens)|max(imum)?[ _](model|seq\w*|input|prompt|num)[ _]|must (have less than|be <=) \d+`)
	unknownMember = regexp.MustCompile(`(?i)ignore_eos|top_k|chat_template_kwargs|stream_options|extra (inputs|fields)`)
)

// Hint says which setting may fix a failed request. lengthSetting is the
// one that sets the prompt's length.
func Hint(rec *clients.Record, lengthSetting string) string {
	switch {
	case rec.Status == http.StatusTooManyRequests, rec.Status == 0 && rec.Cause != clients.CauseServer:
		return "" // a rate limit also speaks of too many tokens, and tare's own limits of things too long
	case rec.Status == http.StatusRequestEntityTooLarge || tooLong.MatchString(rec.Error):
		return fmt.Sprintf("; the server's context is too small for this prompt: lower %s, or start the server with a larger context", lengthSetting)
	case rec.Status != 0 && strings.Contains(rec.Error, "max_completion_tokens"):
		return "; see the setting max_tokens_field"
	case rec.Status != 0 && unknownMember.MatchString(rec.Error):
		return `; to leave a member out of the request, set it to null in extra_body, such as {"top_k": null}`
	case rec.Status == http.StatusNotFound:
		return "; check url and model"
	}
	return keyHint(rec.Status)
}
