package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// PeakMemory returns the most bytes that the running process has had resident. It takes Linux.
func (p *Process) PeakMemory() int64 {
	p.t.Helper()
	bytes, err := p.peakMemory()
	Check(p.t, err)
	return bytes
}

// WatchMemory returns what gives PeakMemory as it was just before the process ended.
// The figure that the kernel keeps of one that has ended is at least this process's own.
func (p *Process) WatchMemory() (await func() int64) {
	peak, ended := p.PeakMemory(), make(chan struct{})
	go func() {
		defer close(ended)
		for bytes, err := p.peakMemory(); err == nil; bytes, err = p.peakMemory() {
			peak = bytes
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return func() int64 {
		<-ended
		return peak
	}
}

func (p *Process) peakMemory() (bytes int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, err = fmt.Sscan(line, &kilobytes)
	return kilobytes << 10, err
}

// CapMemory has the kernel refuse the process more than bytes of writable memory, which ends a Go program.
func (p *Process) CapMemory(bytes int64) {
	p.t.Helper()
	if result := Finish(p.t, exec.Command("prlimit", fmt.Sprint("--pid=", p.cmd.Process.Pid), fmt.Sprint("--data=", bytes))); result.Status != 0 {
		p.t.Fatal(result.Stderr)
	}
}
