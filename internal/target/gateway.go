package target

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/textfile"
)

// TLSConfig trusts the certificates of the setting ca_file, beside the system's, and has what a gateway asks for.
func TLSConfig(caFile string, g config.Gateway) (*tls.Config, error) {
	c := &tls.Config{ServerName: g.TLSServerName, InsecureSkipVerify: g.Insecure}
	if g.CertFile != "" {
		certificate, err := clientCertificate(g)
		if err != nil {
			return nil, err
		}
		// Left to itself, Go sends none if the server names other issuers, and the server then says that there is none.
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	if caFile == "" {
		return c, nil
	}
	pem, err := readPEM("ca_file", caFile)
	if err != nil {
		return nil, err
	}
	if c.RootCAs, err = x509.SystemCertPool(); err != nil {
		c.RootCAs = x509.NewCertPool()
	}
	if !c.RootCAs.AppendCertsFromPEM([]byte(pem)) {
		return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
	}
	return c, nil
}

func readPEM(setting, path string) (string, error) {
	const maxBytes = 8 << 20
	pem, err := textfile.Read(settings.Path(path), maxBytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	return pem, nil
}

func clientCertificate(g config.Gateway) (none tls.Certificate, err error) {
	const convert = "; it must be in PEM, to which openssl converts DER and PKCS #12"
	chain, err := readPEM("cert_file", g.CertFile)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return none, fmt.Errorf("%w%s", err, convert)
	}
	key, keyErr := readPEM("key_file", cmp.Or(g.KeyFile, g.CertFile))
	switch {
	case err != nil || keyErr != nil:
		return none, cmp.Or(err, keyErr)
	case !strings.Contains(chain, "CERTIFICATE-----"):
		return none, fmt.Errorf("cert_file: %s holds no certificate%s", g.CertFile, convert)
	case !strings.Contains(key, "PRIVATE KEY-----"):
		return none, fmt.Errorf("%s holds no private key in PEM: set key_file to the key of cert_file", cmp.Or(g.KeyFile, g.CertFile))
	case strings.Contains(key, "ENCRYPTED"):
		return none, errors.New("key_file: the key has a passphrase, which tare cannot ask for; openssl pkey writes a copy without one")
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return none, fmt.Errorf("cert_file and key_file: %w", err)
	}
	if end := certificate.Leaf.NotAfter; time.Now().After(end) {
		return none, fmt.Errorf("cert_file: the certificate expired on %s", end.UTC().Format(time.DateOnly))
	}
	return certificate, nil
}

var otherMark = regexp.MustCompile(`\{[\w -]+\}`)

// remarkOnRoute warns of settings that do less than they seem to on the way to a server.
func (c *Conn) remarkOnRoute(server *url.URL) {
	switch g := c.cfg.Gateway; {
	case server.Scheme == "http" && (g.CertFile != "" || g.TLSServerName != ""):
		c.Warnf("cert_file and tls_server_name have no effect on %s, whose URL does not begin with https", c.Label)
	case server.Scheme == "https" && g.Insecure:
		c.Warnf("insecure is set, so the certificate of %s was not verified", c.Label)
	}
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Headers)) {
		marks := otherMark.FindAllString(strings.Join(c.cfg.Headers[name], " "), -1)
		if slices.ContainsFunc(marks, func(mark string) bool { return mark != "{session}" && mark != "{request}" }) {
			c.Warnf("the header %s has a name in braces that is sent as it is, the same in every request: only {session} and {request} stand for ids", name)
		}
	}
}

// ignoredProxy continues the error of a connection that failed, if the environment names a proxy that other programs would use.
func (c *Conn) ignoredProxy() string {
	if c.cfg.Proxy != "" || c.cfg.URL == "" {
		return ""
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"} {
		if os.Getenv(name) != "" {
			return "; " + name + " is set, and tare ignores it: to go through a proxy, set proxy"
		}
	}
	return ""
}
