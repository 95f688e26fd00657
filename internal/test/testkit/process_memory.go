package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// PeakMemory returns the most bytes that the process has had resident. While it runs, that takes Linux.
func (p *Process) PeakMemory() int64 {
	p.t.Helper()
	select {
	case <-p.exited:
		usage, _ := p.cmd.ProcessState.SysUsage().(*syscall.Rusage)
		if runtime.GOOS == "darwin" {
			return usage.Maxrss
		}
		return usage.Maxrss << 10
	default:
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	Check(p.t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, err = fmt.Sscan(line, &kilobytes)
	Check(p.t, err)
	return kilobytes << 10
}

// CapMemory has the kernel refuse the process more than bytes of writable memory, which ends a Go program.
func (p *Process) CapMemory(bytes int64) {
	p.t.Helper()
	if result := Finish(p.t, exec.Command("prlimit", fmt.Sprint("--pid=", p.cmd.Process.Pid), fmt.Sprint("--data=", bytes))); result.Status != 0 {
		p.t.Fatal(result.Stderr)
	}
}
