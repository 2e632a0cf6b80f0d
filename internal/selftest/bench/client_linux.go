package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/tarebench/tare/internal/ground/sample"
)

const ttftShare = "harness_ttft_share_ms"

// stamped keeps the kernel's arrival time of the bytes that Read last returned.
type stamped struct {
	*net.TCPConn
	raw syscall.RawConn
	oob []byte
	at  *atomic.Int64
}

func (c *stamped) Read(p []byte) (n int, err error) {
	var oobn int
	if rerr := c.raw.Read(func(fd uintptr) bool {
		n, oobn, _, _, err = syscall.Recvmsg(int(fd), p, c.oob, 0)
		return !errors.Is(err, syscall.EAGAIN)
	}); rerr != nil {
		return 0, rerr
	}
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	if oobn >= syscall.CmsgLen(int(unsafe.Sizeof(syscall.Timespec{}))) {
		c.at.Store((*syscall.Timespec)(unsafe.Pointer(&c.oob[syscall.CmsgLen(0)])).Nano())
	}
	return n, nil
}

func dialStamped(at *atomic.Int64) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, network, addr string) (net.Conn, error) {
		c, err := net.Dial(network, addr)
		must(err)
		raw, err := c.(*net.TCPConn).SyscallConn()
		must(err)
		must(raw.Control(func(fd uintptr) { must(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS, 1)) }))
		return &stamped{c.(*net.TCPConn), raw, make([]byte, 64), at}, nil
	}
}

// A trace holds the stamps of one request, in nanoseconds.
type trace struct {
	ready, sent, received int64
	chunks                []struct{ due, sent, arrived, read int64 }
}

// driveProbe runs the plain design or the floor. Neither parses JSON.
func driveProbe(t trial) outcome {
	server := again(serveEnv + "=" + t.Design)
	stdin, err := server.StdinPipe()
	must(err)
	stdout, err := server.StdoutPipe()
	must(err)
	must(server.Start())
	lines := bufio.NewReader(stdout)
	var addr string
	_, err = fmt.Fscanln(lines, &addr)
	must(err)

	traces := make([]trace, t.Streams*t.Sessions)
	var wg sync.WaitGroup
	for i := range t.Streams {
		wg.Go(func() {
			time.Sleep(time.Duration(i) * (session + 137*time.Microsecond) / time.Duration(t.Streams))
			transport := &http.Transport{}
			var kernel atomic.Int64
			if t.Design == "floor" {
				transport.DialContext = dialStamped(&kernel)
			}
			last := request(transport, "http://"+addr, &kernel)
			for n := range t.Sessions {
				next := request(transport, "http://"+addr, &kernel)
				next.ready = last.chunks[chunks-1].arrived
				traces[i*t.Sessions+n], last = next, next
			}
		})
	}
	wg.Wait()
	o := outcome{P99: p99s(traces, t.Design == "floor"), Chunks: t.Streams * chunks * (t.Sessions + 1)}
	must(stdin.Close())
	_, err = fmt.Fscanln(lines, &o.Allocs)
	must(errors.Join(err, server.Wait()))
	return o
}

func request(transport *http.Transport, url string, kernel *atomic.Int64) trace {
	number := func(text []byte) int64 {
		n, err := strconv.ParseInt(string(text), 10, 64)
		must(err)
		return n
	}
	var tr trace
	tr.chunks, tr.sent = slices.Grow(tr.chunks, chunks), time.Now().UnixNano()
	resp, err := (&http.Client{Transport: transport}).Get(url)
	must(err)
	tr.received = number([]byte(resp.Header.Get("Received")))
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		now, line := time.Now().UnixNano(), lines.Bytes()
		if len(line) < 45 {
			continue
		}
		arrived := kernel.Load()
		if arrived == 0 {
			arrived = now
		}
		tr.chunks = append(tr.chunks, struct{ due, sent, arrived, read int64 }{number(line[6:25]), number(line[26:45]), arrived, now})
	}
	must(resp.Body.Close())
	if len(tr.chunks) != chunks {
		log.Fatalf("a stream had %d chunks, want %d", len(tr.chunks), chunks)
	}
	return tr
}

// p99s applies the preflight's formulas.
func p99s(traces []trace, kernelStamps bool) map[string]time.Duration {
	var toSend, toServer, firstChunk, response, readLag, ttfc, tpoc, deadline, share []int64
	for _, tr := range traces {
		c := tr.chunks[0]
		toSend, toServer = append(toSend, tr.sent-tr.ready), append(toServer, tr.received-tr.sent)
		firstChunk, ttfc = append(firstChunk, c.arrived-c.sent), append(ttfc, c.sent-c.due)
		share = append(share, tr.received-tr.sent+c.arrived-c.sent)
		for i, c := range tr.chunks {
			response, deadline = append(response, c.arrived-c.sent), append(deadline, c.sent-c.due)
			if kernelStamps {
				readLag = append(readLag, c.read-c.arrived)
			}
			if i > 0 {
				tpoc = append(tpoc, int64((time.Duration(c.sent-tr.chunks[i-1].sent) - gap).Abs()))
			}
		}
	}
	all := map[string]time.Duration{}
	for name, ns := range map[string][]int64{
		"lifecycle_ready_to_send_ms": toSend, "request_delivery_ms": toServer, "first_chunk_delivery_ms": firstChunk,
		"response_delivery_ms": response, "read_lag_ms": readLag, "server_ttfc_abs_error_ms": ttfc,
		"server_tpoc_abs_error_ms": tpoc, "server_deadline_abs_error_ms": deadline, ttftShare: share,
	} {
		if slices.Sort(ns); len(ns) > 0 {
			all[name] = time.Duration(ns[sample.Rank(len(ns), 99, 100)])
		}
	}
	return all
}
