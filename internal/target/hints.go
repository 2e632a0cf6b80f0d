package target

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

// isStarting reports whether e is what a server does while it starts. A port
// forwarder in front of one accepts the connection and then closes it.
func isStarting(e *clients.Error) bool {
	if connectionHint(e.Text) != "" || isDenied(e) {
		return false
	}
	return e.Status == http.StatusServiceUnavailable || e.Status == http.StatusBadGateway || e.Cause == clients.CauseConnect || brokeOff(e)
}

// brokeOff tells a connection that was lost from an answer that came, but in the wrong form.
func brokeOff(e *clients.Error) bool {
	return e.Cause == clients.CauseIncomplete && strings.Contains(e.Text, "the connection broke") && !wrongForm.MatchString(e.Text)
}

// wrongForm matches an answer that is not HTTP, and a WebSocket that was closed on purpose and for good.
var wrongForm = regexp.MustCompile(`malformed|websocket: close (100[0237-9]|4\d\d\d)`)

// isDenied reports whether a server, a gateway or a proxy would not let tare in.
func isDenied(e *clients.Error) bool {
	return e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden || e.Status == http.StatusProxyAuthRequired || certificateHint(e.Text) != ""
}

// The words of TLS, and of nginx, which ends the handshake and then answers 400.
var (
	wantsCertificate   = regexp.MustCompile(`remote error: tls: certificate required|No required SSL certificate`)
	refusesCertificate = regexp.MustCompile(`remote error: tls: (\w+ )?certificate|The SSL certificate error`)
)

// certificateHint is for a server that did not get a client certificate that it takes.
func certificateHint(text string) string {
	switch {
	case wantsCertificate.MatchString(text):
		return "; the server wants a client certificate: set cert_file and key_file"
	case refusesCertificate.MatchString(text):
		return "; the server wants a client certificate from an issuer that it trusts: check cert_file, which must hold any intermediate ones too"
	case strings.Contains(text, "remote error: tls: handshake failure"):
		return "; the server may want a client certificate in cert_file, or another tls_server_name"
	}
	return ""
}

// causeOf says whether a failed request is the fault of the server, or of how tare was told to reach it.
func causeOf(e *clients.Error) report.AbortCause {
	switch {
	case isDenied(e):
		return report.AbortSetup
	case e.Status != 0, e.Cause == clients.CauseServer: // the text is then the server's
		return report.AbortServerFailed
	case e.OutOfFiles:
		return report.AbortHost
	case connectionHint(e.Text) != "", strings.Contains(e.Text, "dial tcp: lookup "):
		return report.AbortSetup
	}
	return report.AbortServerFailed
}

func errorOf(rec *clients.Record) *clients.Error {
	return &clients.Error{Cause: rec.Cause, Status: rec.Status, Text: rec.Error, OutOfFiles: rec.OutOfFiles}
}

// connectionHint is for a failure that no wait will fix.
func connectionHint(text string) string {
	switch {
	case certificateHint(text) != "":
		return certificateHint(text)
	case strings.Contains(text, "tls: unrecognized name"):
		return "; set tls_server_name to a name that the server has"
	case strings.Contains(text, "speaks only HTTP/2"):
		return "; tare speaks HTTP/1.1: turn that on in the server, or in a proxy before it"
	case strings.Contains(text, "has no subject alternative name"):
		return "; issue the certificate again with the host as a subjectAltName, since ca_file cannot help"
	case strings.Contains(text, "x509: certificate is"), strings.Contains(text, "x509: cannot validate certificate for"):
		return "; use a host in url that the certificate names, or set tls_server_name"
	case strings.Contains(text, "x509: certificate has expired"):
		return "; renew the certificate, or check this machine's clock"
	case strings.Contains(text, "x509:"):
		return "; to trust a private certificate, set ca_file"
	case strings.Contains(text, "tls:"):
		return "; check whether url should start with http or https"
	}
	return ""
}

// listHint is for a failure to list the models.
func listHint(e *clients.Error) string {
	switch {
	case certificateHint(e.Text) != "":
		return certificateHint(e.Text)
	case e.Status == http.StatusServiceUnavailable:
		return "; if it is still loading, set wait_ready_s"
	case lacksRoute(e):
		return "; check url, which should be the server's base, such as http://127.0.0.1:8000, or set model if the server has no list of models"
	case isStarting(e):
		return "; check url and that the server runs, or set wait_ready_s to wait for it"
	case e.Status == 0:
		return connectionHint(e.Text)
	}
	return keyHint(e.Status)
}

func keyHint(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "; set api_key (TARE_API_KEY) to a key that the server accepts"
	case http.StatusProxyAuthRequired:
		return "; give the proxy's user and password in proxy, as in http://user:password@host:3128"
	case http.StatusForbidden:
		return "; if it is the key that is refused, set api_key (TARE_API_KEY)"
	}
	return ""
}

var (
	tooLong = regexp.MustCompile(`(?i)context[ _](size|length|window|limit)|(prompt|input|sequence|message)[^.]{0,40} too long|too many (input )?tokens|` +
		`max(imum)?[ _](model|seq\w*|input|prompt|num)[ _]|must (have less than|be <=) \d+`)

	// otherLimit matches a refusal that speaks of a length, but is about another limit than the context.
	otherLimit = regexp.MustCompile(`(?i)batch[ _]size|per (minute|day)|rate.?limit|out of memory`)
)

// isTooLong reports whether the server's own words blame its context.
func isTooLong(rec *clients.Record) bool {
	if rec.Status == http.StatusTooManyRequests || rec.Status == 0 && rec.Cause != clients.CauseServer {
		return false // a rate limit also speaks of too many tokens, and tare's own limits of things too long
	}
	return tooLong.MatchString(rec.Error) && !otherLimit.MatchString(rec.Error)
}

// ReasonedUnseen reports whether an answer had no output because reasoning that the server
// does not stream used up its tokens.
func ReasonedUnseen(rec *clients.Record) bool {
	return rec.Cause == clients.CauseNoOutput && rec.Usage.Reasoning != nil && *rec.Usage.Reasoning > 0
}

// lessReasoning holds, by pathway, the member that asks for it.
var lessReasoning = map[string]string{
	"chat": `{"reasoning_effort":"low"}`, "responses": `{"reasoning":{"effort":"low"}}`, "messages": `{"output_config":{"effort":"low"}}`,
}

// Accepted notes that the server has answered a request. Any goroutine may call it.
func (c *Conn) Accepted() {
	if !c.accepted.Load() { // a store would be fought over
		c.accepted.Store(true)
	}
}

// Hint says which setting may fix a failed request. It is empty, or continues the error's text.
func (c *Conn) Hint(rec *clients.Record) string {
	if isTooLong(rec) {
		return fmt.Sprintf("; the server's context is too small for this prompt: lower %s, or %s", c.names.Prompt, c.LargerContext())
	}
	if fix, ok := c.fixFor(rec); ok {
		return fix.hint
	}
	switch {
	case ReasonedUnseen(rec), rec.Cause == clients.CauseNoOutput && rec.FinishReason == "length":
		return fmt.Sprintf("; it used up its tokens with none streamed, as a model does that reasons unseen: raise %s to %d or more, "+
			`and ask for less reasoning in extra_body, such as %s`, c.names.Answer, reasoningTokens, cmp.Or(lessReasoning[c.pathway.Name], lessReasoning["chat"]))
	case rec.Cause == clients.CauseNoOutput && c.pinned && c.pathway.MakesTokens && !c.pathway.TakesIgnoreEOS:
		return "; the " + c.pathway.Name + " API has no ignore_eos, so a model may end its answer at once"
	case rec.Status == http.StatusRequestEntityTooLarge && !otherLimit.MatchString(rec.Error):
		return "; the server or a gateway takes no body of this size, as nginx takes none over 1 MiB without client_max_body_size"
	case certificateHint(rec.Error) != "":
		return certificateHint(rec.Error)
	case rec.Cause == clients.CauseConnect:
		return cmp.Or(connectionHint(rec.Error), keyHint(rec.Status)) + c.ignoredProxy()
	case c.accepted.Load(): // so the address, the model and the key are right
		return ""
	case rec.Status == http.StatusNotFound:
		return "; check url and model"
	}
	return keyHint(rec.Status)
}
