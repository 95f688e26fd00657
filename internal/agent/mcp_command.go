package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// closeGrace is how long a server gets to finish, at each step of closing it.
const closeGrace = 3 * time.Second

// commandUpstream is a server that speaks over its standard input and output.
type commandUpstream struct {
	stop   context.CancelFunc
	exited chan struct{}

	writing sync.Mutex
	stdin   io.WriteCloser
}

func startCommand(argv []string, receive func([]byte), gone func(error)) (*commandUpstream, error) {
	ctx, stop := context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// With our key, the server could claim approvals and report results itself.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "COUNTERSIGN_") })
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = closeGrace
	output, stdout := io.Pipe()
	command.Stdout, command.Stderr = stdout, os.Stderr
	stdin, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the MCP server: %w", err)
	}

	u := &commandUpstream{stop: stop, exited: make(chan struct{}), stdin: stdin}
	go func() { stdout.CloseWithError(cmp.Or(command.Wait(), errors.New("it exited"))) }()
	go func() {
		defer close(u.exited)
		err := readLines(output, receive)
		output.Close()
		stop()
		gone(fmt.Errorf("the MCP server has stopped: %w", err))
	}()
	return u, nil
}

func (u *commandUpstream) send(_ context.Context, m message) error {
	u.writing.Lock()
	defer u.writing.Unlock()
	if _, err := u.stdin.Write(append(encode(m), '\n')); err != nil {
		return fmt.Errorf("write to the MCP server: %w", err)
	}
	return nil
}

func (u *commandUpstream) close() {
	u.stdin.Close()
	defer time.AfterFunc(closeGrace, u.stop).Stop()
	<-u.exited
}
