package testsupport

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TinyModel writes a GGUF model with random weights, and returns its path. The flags
// are those of the tinygguf command. Each ASCII character is one of its tokens.
func TinyModel(t testing.TB, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	tool := build(t, "tinygguf", "build", "./internal/selftest/testsupport/tinygguf")
	out, err := exec.Command(tool, append([]string{"-o", path}, flags...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return path
}

// LlamaServer serves model on loopback until the test ends, and returns its URL once
// it is ready. It has one thread, one slot and a context of 8,192 tokens, unless
// flags say otherwise. Like Need, it may skip the test.
func LlamaServer(t testing.TB, model string, flags ...string) string {
	t.Helper()
	program := Need(t, "llama-server")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)

	log, err := os.Create(filepath.Join(t.TempDir(), "llama-server.log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, append([]string{"-m", model, "-a", "tiny", "--host", host, "--port", port,
		"-c", "8192", "-np", "1", "-t", "1", "--cache-ram", "0"}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by a kill, or its log says why
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails only if it has ended
		<-exited
	})

	url, giveUp := "http://"+address, time.After(time.Minute)
	for !healthy(url) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-giveUp:
		}
		text, _ := os.ReadFile(log.Name()) // only evidence
		t.Fatalf("llama-server did not become ready:\n%s", text)
	}
	return url
}

// healthy leaves no connection open, since an idle one holds a thread of the server.
func healthy(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url + "/health")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
