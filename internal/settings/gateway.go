package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/secret"
)

// nextURL matches where a list goes on. A comma alone may be a part of a query.
var nextURL = regexp.MustCompile(`(?i)["']?[,;\s]+["']?(https?://)`)

// splitURLs reads a list of URLs, which may be in brackets. Any other text is one item.
func splitURLs(text string) []string {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.Trim(text[1:len(text)-1], `"' `)
	}
	return strings.Split(nextURL.ReplaceAllString(strings.TrimRight(text, ", "), "\n$1"), "\n")
}

// eachURL returns a list with each of its URLs changed.
func eachURL(text string, change func(string) string) string {
	urls := splitURLs(text)
	for i := range urls {
		urls[i] = change(urls[i])
	}
	return strings.Join(urls, ",")
}

var hostAfterComma = regexp.MustCompile(`^[^?]*,\s*[\w.-]+:\d`)

func checkURLs(text string) error {
	const most = 256
	urls := splitURLs(text)
	if len(urls) > most {
		return fmt.Errorf("the list is over the limit of %d URLs", most)
	}
	for i, u := range urls {
		if hostAfterComma.MatchString(u) && !secret.HasPassword(u) {
			return errors.New("each URL of the list must begin with http:// or https://")
		}
		if err := checkURL(u); err != nil {
			return err
		}
		if slices.Contains(urls[:i], u) {
			return fmt.Errorf("%s is in the list twice, and would be counted twice", quote(secret.SafeURL(u)))
		}
	}
	return nil
}

var serverName = regexp.MustCompile(`^([\w.-]*|[\da-fA-F]*:[\da-fA-F:]*:[\da-fA-F]*)$`)

func checkGateway(g config.Gateway) (errs []error) {
	if g.KeyFile != "" && g.CertFile == "" {
		errs = append(errs, errors.New("key_file is set, and cert_file is not: a key is sent only with its certificate"))
	}
	if !serverName.MatchString(g.TLSServerName) {
		errs = append(errs, errors.New("tls_server_name: want a host name alone, with no scheme or port"))
	}
	return errs
}

// checkRoute judges the settings that say how requests get to the servers, and which of those answered.
func checkRoute(g Gates) []error {
	errs := checkGateway(g.Gateway)
	switch name := g.GroupByHeader; {
	case name != "" && !headerName.MatchString(name):
		errs = append(errs, errors.New("group_by_header: want the name of one header, such as X-Served-By"))
	case strings.EqualFold(name, "Set-Cookie"):
		errs = append(errs, errors.New("group_by_header: a cookie may be a secret, and its value would be in the report"))
	}
	return errs
}
