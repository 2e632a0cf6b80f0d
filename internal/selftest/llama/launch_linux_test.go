package llama_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestTwoCommandsShareAPortWithTheirOutputRedirected(t *testing.T) {
	const launches = 3
	program, address := testsupport.Need(t, "llama-server"), testsupport.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	model := testsupport.TinyModel(t, "-dim", "64", "-heads", "1", "-ff", "1024")
	server := fmt.Sprintf("%q -m %q -a tiny --host 127.0.0.1 --port %s -c 2048 -np 2 -t 1 --cache-ram 0", program, model, port)
	u := testsupport.NewUser(t)
	res := u.Tare("run", "paired-serving", "--url=http://"+address, "--against=http://"+address, fmt.Sprint("--server.max_launches=", launches),
		"--server.command="+server+" >> candidate.log 2>&1", "--server.against_command=timeout 600 "+server+" 2>&1 | tee -a reference.log",
		"--serving.num_requests=4", "--serving.concurrency=2", "--serving.input_tokens=64", "--serving.output_tokens=8")
	require.False(t, res.Report().Aborted, res.Output)
	assert.Len(t, res.Report().Rounds, launches)
	for _, name := range []string{"candidate.log", "reference.log"} {
		log, err := os.ReadFile(filepath.Join(u.Dir, name))
		require.NoError(t, err)
		assert.Contains(t, string(log), "cleaning up before exit") // llama-server loses its last line in about one launch of thirty
		assert.NotContains(t, string(log), "second interrupt")
	}
}
