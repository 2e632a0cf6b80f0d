// Package install_test gets tare into another module in each way that the manual
// names, with no network.
package install_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

const (
	module  = "github.com/tarebench/tare"
	version = "v0.1.0"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// snapshot copies the working tree, as git would commit it, to a new folder.
func snapshot(t *testing.T) string {
	git, dir := testsupport.Need(t, "git"), t.TempDir()
	for name := range strings.SplitSeq(output(t, testsupport.Path(), git, "ls-files", "--cached", "--others", "--exclude-standard"), "\n") {
		data, err := os.ReadFile(testsupport.Path(name))
		if os.IsNotExist(err) {
			continue
		}
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return dir
}

// consume makes a module with the design's two tests, gets tare, and runs them and the command.
func consume(t *testing.T, proxy string, env ...string) {
	// Every dependency comes from this machine's download cache, into an empty module cache.
	output(t, testsupport.Path(), "go", "mod", "download")
	downloads := "file://" + filepath.ToSlash(filepath.Join(output(t, "", "go", "env", "GOMODCACHE"), "cache", "download"))
	u, bin := testsupport.NewUser(t), t.TempDir()
	u.Env = append(append(u.Env, env...), "GOPROXY="+proxy+downloads, "GOSUMDB=off", "GOMODCACHE="+t.TempDir(),
		"GOFLAGS=-modcacherw -mod=mod -trimpath", "GOBIN="+bin, "GOWORK=off")
	require.NoError(t, os.CopyFS(u.Dir, os.DirFS(testsupport.Path("testdata", "consumer"))))
	must := func(args ...string) testsupport.Result {
		t.Helper()
		run := u.Run(u.Command("go", args...))
		require.Equal(t, 0, run.Status, run.Output)
		return run
	}
	must("mod", "init", "example.com/gateway")
	must("get", module+"@"+version)
	run := must("test", "-v", ".", "-tare.config=tare.yaml", "-tare.update", "-tare.strict")
	require.Len(t, run.Reports, 8, run.Output)
	assert.Equal(t, "TestHarnessKeepsTime/chat", run.Reports[0].Name)
	assert.Equal(t, report.Pass, run.Reports[5].Verdict)
	assert.FileExists(t, run.Reports[7].Baseline.Path)
	assert.Contains(t, run.Reports[7].Baseline.Path, filepath.Join(filepath.Base(u.Dir), "testdata", "baselines"))

	must("install", module+"/cmd/tare@"+version)
	assert.Contains(t, u.Run(u.Command(filepath.Join(bin, "tare"), "--version")).Output, version)
}

func TestFromAGitURL(t *testing.T) {
	repo := snapshot(t)
	for _, args := range []string{"init -q", "add .", "-c user.name=tare -c user.email=tare@example.com commit -qm snapshot", "tag " + version} {
		output(t, repo, "git", strings.Fields(args)...)
	}
	consume(t, "", "GOPRIVATE="+module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+filepath.ToSlash(repo)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
}

func TestFromAModuleZip(t *testing.T) {
	tree, proxy := os.DirFS(snapshot(t)), t.TempDir()
	dir := filepath.Join(proxy, module, "@v")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	goMod, err := fs.ReadFile(tree, "go.mod")
	require.NoError(t, err)
	for name, text := range map[string]string{"list": version + "\n", version + ".info": `{"Version":"` + version + `"}`, version + ".mod": string(goMod)} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	f, err := os.Create(filepath.Join(dir, version+".zip"))
	require.NoError(t, err)
	archive := zip.NewWriter(f)
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		require.NoError(t, err)
		w, err := archive.Create(module + "@" + version + "/" + name)
		require.NoError(t, err)
		_, err = w.Write(data)
		return err
	}))
	require.NoError(t, archive.Close())
	require.NoError(t, f.Close())
	consume(t, "file://"+filepath.ToSlash(proxy)+",", "GOPRIVATE=")
}

func TestTheTestBinaryRunsAlone(t *testing.T) {
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "PATH=")
	run := u.Test(".", "config="+testsupport.Path("testdata", "consumer", "tare.yaml"))
	assert.Equal(t, 0, run.Status, run.Output)
	assert.Len(t, run.Reports, 9)
}
