package agent

import (
	"context"
	"io"
	"sync"

	"github.com/countersign-desk/countersign/internal/plain"
)

// ServeStdio serves the one client at the other end of in and out, until either side leaves.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, left := context.WithCancel(ctx)
	defer left()
	var writing sync.Mutex
	toClient := func(m message) {
		writing.Lock()
		defer writing.Unlock()
		if _, err := out.Write(append(encode(m), '\n')); err != nil {
			left()
		}
	}
	from := p.onlyCaller()
	r, err := p.connect(from, false, toClient)
	if err != nil {
		return err
	}
	defer r.close()

	read := make(chan error, 1)
	go func() {
		read <- readLines(plain.Reader(in), func(line []byte) {
			if m, err := parseFromClient(line); err != nil {
				toClient(unreadable(line, err))
			} else {
				r.fromClient(ctx, from, m)
			}
		})
	}()
	select {
	case err := <-read:
		return err
	case <-r.ended:
		return r.cause
	case <-ctx.Done():
		return nil
	}
}

// unreadable answers under the message's id where one can be made out, or its sender would wait in vain.
func unreadable(raw []byte, why error) message {
	if id := field(raw, "id"); id != nil {
		return failure(id, codeInvalidRequest, why.Error())
	}
	return failure(nil, codeParse, why.Error())
}
