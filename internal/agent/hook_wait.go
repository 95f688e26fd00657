package agent

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/countersign-desk/countersign/client"
)

// A host ends a hook in the same way when its user interrupts and when its
// time is up. Only the first is followed by an Interrupt event, so a hook that
// is ended leaves a note of its request for that event to find.

// waitingNotes is a folder with a note for each request that a turn is waiting for.
func (h Hook) waitingNotes(event hookEvent) note {
	return h.State.callNote("waiting", event.SessionID, event.turn())
}

// watch shows the user that a call waits, until the function that it returns is called.
func (h Hook) watch(ctx context.Context, gate *client.Client, event hookEvent, request client.Request) (done func()) {
	var waiting note
	if folder := h.waitingNotes(event); folder != "" {
		waiting = note(filepath.Join(string(folder), filepath.Base(string(h.State.callNote(request.ID)))))
	}
	_ = waiting.write(request.ID) // without it, an interrupt leaves the request to expire
	hide := showOnTerminal(ctx, "Waiting for a reviewer: "+request.URL)
	return func() {
		hide()
		switch {
		case errors.Is(context.Cause(ctx), ErrInterrupted):
			_ = cancelRequest(context.WithoutCancel(ctx), gate, request.ID) // then it expires
		case ctx.Err() != nil:
			return
		}
		waiting.remove()
	}
}

func (h Hook) cancelWaiting(ctx context.Context, event hookEvent) error {
	folder := h.waitingNotes(event)
	notes, _ := os.ReadDir(string(folder))
	if len(notes) == 0 || (event.Source != "" && event.Source != "user") {
		return nil
	}
	defer folder.remove()
	gate, err := h.Connect()
	if err != nil {
		return err
	}
	for _, entry := range notes {
		var id string
		if note(filepath.Join(string(folder), entry.Name())).read(&id) && id != "" {
			err = errors.Join(err, cancelRequest(ctx, gate, id))
		}
	}
	return err
}

// cancelRequest has no quarrel with a request that has ended already.
func cancelRequest(ctx context.Context, gate *client.Client, id string) error {
	_, err := gate.Cancel(ctx, id)
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusConflict {
		return nil
	}
	return err
}
