// Package importer sends a file of any size to a server, in such a way that
// sending it again adds nothing twice.
//
// The server knows an item by its id. A record without one is known by its
// content and its occurrence: how many equal records came before it in the
// file. That holds when lines are fixed, added, reordered or spelled another
// way, and it needs no state between runs.
package importer

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
)

// Import is one run over one file.
type Import struct {
	Client *client.Client
	Series string
	// Refused is told of each bad line. The import goes on without it.
	Refused func(batch.Place, *fault.Error)

	mu     sync.Mutex
	totals Totals
}

// Totals counts what became of a file's items.
type Totals struct {
	Accepted    int64 `json:"accepted"`
	Duplicates  int64 `json:"duplicates"`
	Quarantined int64 `json:"quarantined"` // approval events that failed a check
	Refused     int64 `json:"refused"`
}

func (t Totals) String() string {
	text := fmt.Sprintf("%d accepted, %d duplicates, %d refused", t.Accepted, t.Duplicates, t.Refused)
	if t.Quarantined > 0 {
		text += fmt.Sprintf(", %d quarantined", t.Quarantined)
	}
	return text
}

// Run sends everything in file. The totals hold also when it ends in an error.
func (im *Import) Run(ctx context.Context, file io.Reader) (Totals, error) {
	// One chunk is filled while another is sent, so entries keep the file's order.
	chunks := make(chan *chunk)
	sender, ctx := errgroup.WithContext(ctx)
	sender.Go(func() error {
		for p := range chunks {
			if err := im.send(ctx, p); err != nil {
				return err
			}
		}
		return nil
	})
	readErr := im.read(file, func(p *chunk) error {
		select {
		case chunks <- p:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	close(chunks)
	if err := sender.Wait(); err != nil {
		return im.totals, err
	}
	return im.totals, readErr
}

func (im *Import) read(file io.Reader, post func(*chunk) error) error {
	scanner, err := batch.NewScanner(bufio.NewReaderSize(file, 1<<16), math.MaxInt64)
	if err != nil {
		return err
	}
	seen, err := newTally()
	if err != nil {
		return err
	}
	defer seen.close()

	packer := packer{post: post}
	for {
		item, err := scanner.Next()
		switch {
		case errors.Is(err, io.EOF):
			return packer.flush()
		case err != nil: // what came before the damage is still good
			return errors.Join(err, packer.flush())
		}
		value, err := batch.Parse(item, parse)
		if err != nil {
			im.refuse(item.Place, err)
			continue
		}
		next := line{Place: item.Place, json: value.json}
		if value.anonymous {
			sum := sha256.Sum256(value.json)
			if next.occurrence, err = seen.next([keyBytes]byte(sum[:])); err != nil {
				return fmt.Errorf("count equal records in a temporary file: %w", err)
			}
		}
		if err := packer.add(value.path, next); err != nil {
			return err
		}
	}
}

func (im *Import) refuse(place batch.Place, err error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.totals.Refused++
	im.Refused(place, place.Blame(err))
}
