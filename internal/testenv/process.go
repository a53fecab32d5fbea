// Package testenv starts the servers that yoke's own tests run against, on free loopback ports.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// T is the part of testing.TB that the package needs, so that servers can also belong to a whole test binary.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Need returns the path of a program. If it is missing, the test is skipped, or under CI fails.
func Need(t testing.TB, program, install string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program, install)
	}
	return path
}

// Missing skips the test for want of something, or under CI fails it.
func Missing(t testing.TB, what, install string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", what, install)
	}
	t.Skipf("%s is missing: %s", what, install)
}

var ports sync.Map

// FreePort gives a port below those that the system hands out, so that it is still free when a server restarts on it.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := 10000 + rand.IntN(10000)
		if _, taken := ports.LoadOrStore(port, true); !taken && isFree(port) && isFree(port+10000) {
			return port
		}
	}
	t.Fatalf("no free port")
	return 0
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	return err == nil && listener.Close() == nil
}

// Start runs cmd until kill is called or the test ends.
func Start(t T, cmd *exec.Cmd) (kill func()) {
	t.Helper()
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting %s: %v", cmd.Path, err)
	}
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	return kill
}

// Eventually polls for what sends no signal: another process's state.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	Within(t, time.Minute, what, holds)
}

// Within is Eventually with a limit of its own.
func Within(t T, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(limit), time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Shared is a T for servers that all tests of a binary use. TestMain closes it.
type Shared struct {
	mu       sync.Mutex
	cleanups []func()
}

// Helper does nothing.
func (*Shared) Helper() {}

// Fatalf panics.
func (*Shared) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Cleanup has Close call f.
func (s *Shared) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// TempDir makes a directory that Close removes.
func (s *Shared) TempDir() string {
	dir := Must(os.MkdirTemp("", "yoke"))
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Close runs the cleanups, the last first.
func (s *Shared) Close() {
	for i := len(s.cleanups) - 1; i >= 0; i-- {
		s.cleanups[i]()
	}
}
