package main

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/mockserver"
)

func TestDeliveredComesFromTheStamps(t *testing.T) {
	const ms = 1e6
	var d delivered
	d.add("", []mockserver.Record{
		{Pathway: "chat", Received: 1 * ms, Sent: []mockserver.Stamp{11 * ms, 13 * ms, 18 * ms}},
		{Pathway: "chat", Received: 2 * ms, Sent: []mockserver.Stamp{32 * ms, 35 * ms}, Repeats: 2},
		{Pathway: "chat", Received: 3 * ms}, // the client hung up
		{Pathway: "stt", Received: 1 * ms, Start: 100 * ms, Sent: []mockserver.Stamp{107 * ms}},
	})
	assert.Equal(t, `delivered, in ms by the mock's own stamps:
  pathway  requests  chunks  first p50  first p99  gap p50  gap p99
  chat            3       5     10.000     30.000    3.000    5.000
  stt             1       1      7.000      7.000        -        -
left out: 2 requests whose X-Tare-Request-Id was used again by a later one
`, d.String())
}

func TestMockAndMergeRefuseAWrongCall(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	t.Chdir(t.TempDir())
	busy := taken.Addr().String()
	for args, want := range map[string]string{
		"mock now":                                      "usage: tare mock",
		"mock --text.server_ttfc_ms=-1":                 "--text.server_ttfc_ms: ",
		"mock --engine.slots=0":                         "out of range",
		"mock --config=none.yaml":                       "none.yaml",
		"mock --addr=" + busy:                           "--addr: the mock cannot listen",
		"mock --addr=127.0.0.1:0 --engine-addr=" + busy: "--engine-addr: the mock cannot listen",
		"merge .":                               "usage: tare merge",
		"merge -o out":                          "usage: tare merge",
		"merge -o out none":                     "none",
		"merge -o out .":                        "no shard's report in .",
		"merge -o out --serving.slo.itl_ms=x .": "--serving.slo.itl_ms: ",
	} {
		status, stdout, stderr := call(t, strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
	assert.NoDirExists(t, "out")
}
