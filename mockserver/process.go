package mockserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/host"
)

const (
	// childEnv makes any program that links this package a mock. It holds the order.
	childEnv = "_TARE_MOCK"

	// replyMark starts the child's lines, among whatever other packages print as they start.
	replyMark = "tare-mock-reply "

	childWait = 10 * time.Second
)

// An order is what a parent asks of its child.
type order struct {
	Config Config
	Faults fault.Set
	CPUs   []int
}

// A reply is one of the child's two lines: the first when it listens or cannot,
// and the second as it exits.
type reply struct {
	URL         string
	Certificate []byte // in DER
	Error       string
	Evidence    host.Evidence
}

func init() {
	if text := os.Getenv(childEnv); text != "" {
		os.Exit(runChild(text, os.Stdin, os.Stdout))
	}
}

// runChild serves until its input ends, which happens even if the parent is killed.
func runChild(text string, in io.Reader, out io.Writer) (status int) {
	answer := func(r reply) {
		data, _ := json.Marshal(r) // a reply always encodes
		fmt.Fprintf(out, "\n%s%s\n", replyMark, data)
	}
	signal.Ignore(os.Interrupt, syscall.SIGHUP) // Ctrl-C reaches the whole group, and the parent still wants the book
	var o order
	var srv *Server
	err := json.Unmarshal([]byte(text), &o)
	if err == nil {
		host.Settle(o.CPUs, o.Config.Streams)
		h := New(o.Config)
		h.faults = o.Faults
		srv, err = listen(h)
	}
	if err != nil {
		answer(reply{Error: err.Error()})
		return 1
	}
	stop := host.Watch()
	if srv.clock.Tuned() {
		host.FavourTimers()
	}
	ready := reply{URL: srv.URL}
	if srv.Certificate != nil {
		ready.Certificate = srv.Certificate.Raw
	}
	answer(ready)
	_, _ = io.Copy(io.Discard, in) // an error ends the wait as well
	answer(reply{Evidence: stop()})
	return 0
}

// A Process is a mock in a process of its own, on CPUs of its own where the
// system allows. It ends with this process at the latest.
type Process struct {
	URL   string         // http://host:port, or https
	Roots *x509.CertPool // trusts its certificate, under Config.TLS

	cmd     *exec.Cmd
	stdin   io.Closer
	stdout  *bufio.Reader
	stderr  bytes.Buffer
	observe func(host.Evidence)
	close   func() error
}

// Start runs this program again as a mock. No TestMain is needed: the new
// process serves from this package's init function, and never reaches main.
func Start(ctx context.Context, cfg Config) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("starting the mock: %w", err)
	}
	_, cpus := host.SplitCPUs()
	text, _ := json.Marshal(order{cfg, fault.From(ctx), cpus}) // an order always encodes
	p := &Process{cmd: exec.Command(self), observe: host.Observer(ctx)}
	p.close = sync.OnceValue(p.stop)
	p.cmd.Env = append(os.Environ(), childEnv+"="+string(text), "GORACE=atexit_sleep_ms=0")
	p.cmd.Stderr, p.cmd.WaitDelay = &p.stderr, time.Second
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the mock: %w", err)
	}
	p.stdin, p.stdout = stdin, bufio.NewReader(stdout)
	first, err := p.await()
	if err == nil && first.Certificate != nil {
		p.Roots, err = trust(first.Certificate)
	}
	if err != nil || first.Error != "" {
		closeErr := p.Close()
		if first.Error != "" {
			return nil, errors.New(first.Error)
		}
		return nil, fmt.Errorf("the mock did not start: %w", errors.Join(err, closeErr))
	}
	p.URL = dialable(first.URL)
	return p, nil
}

// dialable turns the address of all interfaces into that of loopback.
func dialable(url string) string {
	scheme, address, _ := strings.Cut(url, "://")
	name, port, err := net.SplitHostPort(address)
	if err == nil && net.ParseIP(name).IsUnspecified() {
		return scheme + "://127.0.0.1:" + port
	}
	return url
}

// await returns the child's next reply, and kills a child that gives none in time.
func (p *Process) await() (r reply, err error) {
	defer time.AfterFunc(childWait, func() { _ = p.cmd.Process.Kill() }).Stop()
	for {
		line, err := p.stdout.ReadString('\n')
		if err != nil {
			return r, err
		}
		if data, ok := strings.CutPrefix(line, replyMark); ok {
			return r, json.Unmarshal([]byte(data), &r)
		}
	}
}

// Records fetches the record book.
func (p *Process) Records(ctx context.Context) ([]Record, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/preflight/records", nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: childWait, TLSClientConfig: &tls.Config{RootCAs: p.Roots}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("fetching the mock's records: %w", err)
	}
	defer resp.Body.Close()
	records, err := readRecords(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the mock's records: %w", err)
	}
	return records, nil
}

// Close stops the mock and waits for it. It reports a mock that did not end well.
// Later calls give the same result.
func (p *Process) Close() error { return p.close() }

func (p *Process) stop() error {
	_ = p.stdin.Close()
	if last, err := p.await(); err == nil {
		p.observe(last.Evidence)
	}
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("the mock process ended badly: %w %s", err, bytes.TrimSpace(p.stderr.Bytes()))
	}
	return nil
}
