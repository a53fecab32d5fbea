package integration

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	. "github.com/yoke/yoke/internal/testenv"
)

// roleVariable turns the test binary into a process that a test can kill.
const roleVariable = "YOKE_TEST_ROLE"

func playRole(role string) {
	map[string]func([]string){"relay": relayRole, "producer": producerRole, "worker": workerRole, "steps": stepsRole}[role](os.Args[1:])
}

type process struct {
	*exec.Cmd
	kill func()
}

func startRole(t testing.TB, role string, args ...string) process {
	cmd := exec.Command(Must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return startProcess(t, cmd)
}

func startProcess(t testing.TB, cmd *exec.Cmd) process {
	cmd.Stderr = os.Stderr
	return process{cmd, Start(t, cmd)}
}

// stop asks the process to end, and waits until it has.
func (p process) stop() {
	_ = p.Process.Signal(syscall.SIGTERM)
	_, _ = p.Process.Wait()
}
