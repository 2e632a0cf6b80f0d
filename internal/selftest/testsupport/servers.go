package testsupport

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TinyModel writes a GGUF model with random weights, and returns its path. The flags
// are those of the tinygguf command. Each ASCII character is one of its tokens.
func TinyModel(t testing.TB, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	tool := program{module: root, pkg: "./internal/selftest/testsupport/tinygguf"}.path(t)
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
	address := FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	cmd := exec.Command(program, append([]string{"-m", model, "-a", "tiny", "--host", host, "--port", port,
		"-c", "8192", "-np", "1", "-t", "1", "--cache-ram", "0"}, flags...)...)
	start(t, cmd, "http://"+address+"/health")
	return "http://" + address
}

// Ollama serves model, as "tiny", at Ollama's default context. It is otherwise like LlamaServer.
func Ollama(t testing.TB, model string) string {
	t.Helper()
	program, address, home := Need(t, "ollama"), FreeAddress(t), t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OLLAMA_") })
	env = append(env, "HOME="+home, "OLLAMA_HOST="+address, "OLLAMA_NO_CLOUD=1")
	serve := exec.Command(program, "serve")
	serve.Env = env
	start(t, serve, "http://"+address+"/api/version")

	modelfile := filepath.Join(home, "Modelfile")
	require.NoError(t, os.WriteFile(modelfile, []byte("FROM "+model+"\nPARAMETER num_thread 1\n"), 0o600))
	create := exec.Command(program, "create", "tiny", "-f", modelfile)
	create.Env = env
	out, err := create.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return "http://" + address
}

// FreeAddress returns a loopback address at which nothing listens.
func FreeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// start runs a server until the test ends, and returns once healthURL answers.
func start(t testing.TB, cmd *exec.Cmd, healthURL string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by a signal, or its log says why
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // so that it stops its own children; fails only if it has ended
		kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		<-exited
		kill.Stop()
	})

	giveUp := time.After(time.Minute)
	for !healthy(healthURL) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-giveUp:
		}
		text, _ := os.ReadFile(log.Name()) // only evidence
		t.Fatalf("%s did not become ready:\n%s", cmd.Path, text)
	}
}

// healthy leaves no connection open, since an idle one holds a thread of the server.
func healthy(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
