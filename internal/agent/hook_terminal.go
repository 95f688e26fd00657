package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"
)

// No host shows what a hook prints before the hook has ended. So a hook that
// waits writes on the last row of its host's terminal itself.

const (
	// Save the cursor, go to the last row and clear it; then the text, unwrapped and inverted; then go back.
	lastRow = "\x1b7\x1b[999;1H\x1b[2K\x1b[?7l\x1b[7m%s\x1b[0m\x1b[?7h\x1b8"
	// repaint is how soon the line is back after the host has drawn over it.
	repaint = 500 * time.Millisecond
	// hostDistance is how far up the host can be: a shell may lie between.
	hostDistance = 2
)

// showOnTerminal keeps text on the screen until hide is called. Without a terminal it does nothing.
func showOnTerminal(ctx context.Context, text string) (hide func()) {
	terminal := hostTerminal(ctx)
	if terminal == nil {
		return func() {}
	}
	text = strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer terminal.Close()
		for {
			_, _ = fmt.Fprintf(terminal, lastRow, text)
			select {
			case <-time.After(repaint):
			case <-stop:
				_, _ = fmt.Fprintf(terminal, lastRow, "")
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func hostTerminal(ctx context.Context) *os.File {
	open := func(name string) *os.File {
		terminal, _ := os.OpenFile("/dev/"+name, os.O_WRONLY|syscall.O_NOCTTY, 0) //nolint:gosec // ps names it
		return terminal
	}
	terminal, process := open("tty"), strconv.Itoa(os.Getppid())
	// Claude Code and Codex start their hooks without one.
	for step := 0; terminal == nil && step < hostDistance; step++ {
		out, _ := exec.CommandContext(ctx, "ps", "-o", "ppid=", "-o", "tty=", "-p", process).Output() //nolint:gosec // a process id
		fields := strings.Fields(string(out))
		if len(fields) != 2 {
			return nil
		}
		terminal, process = open(fields[1]), fields[0]
	}
	return terminal
}
