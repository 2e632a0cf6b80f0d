package clients

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"time"
)

var errOnlyHTTP2 = &Error{Cause: CauseOther, Text: "the server speaks only HTTP/2, and tare speaks HTTP/1.1"}

const frameHeadSize = 9

// isHTTP2Frame reports whether p begins as an HTTP/2 server does: with SETTINGS, or GOAWAY.
func isHTTP2Frame(p []byte) bool {
	const settings, goAway = 4, 7
	return len(p) >= frameHeadSize && p[0] == 0 && (p[3] == settings || p[3] == goAway) && binary.BigEndian.Uint32(p[5:]) == 0
}

// mayBeHTTP2 reports whether err is how some HTTP/2 servers meet HTTP/1.1: they
// close without a word, or refuse the version.
func mayBeHTTP2(err error) bool {
	e, explained := errors.AsType[*Error](err)
	if explained {
		return e.Status == http.StatusHTTPVersionNotSupported || e.Status == http.StatusUpgradeRequired
	}
	return err != nil
}

// speaksHTTP2 opens a connection as an HTTP/2 client would, and sends no request on it.
func (p *pool) speaksHTTP2(ctx context.Context) bool {
	const (
		wait    = 2 * time.Second
		preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	)
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	tcp, err := p.reach(ctx)
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = tcp.Close() })
	c := tcp
	if p.tls != nil {
		config := p.tls.Clone()
		config.NextProtos = []string{"h2"}
		c = tls.Client(tcp, config)
	}
	_, _ = io.WriteString(c, preface) // the read fails too
	head := make([]byte, frameHeadSize)
	_, err = io.ReadFull(c, head)
	return err == nil && isHTTP2Frame(head)
}
