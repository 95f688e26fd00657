// Command dbos is an approval service on DBOS Transact, for the benchmarks to measure Countersign against.
//
//	dbos HOST:PORT DATABASE-URL
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

const topic = "decision"

// approval waits for a decision, and returns it with the action.
func approval(ctx dbos.Context, action string) (string, error) {
	decision, err := dbos.Recv[string](ctx, topic, 30*time.Minute)
	return decision + " " + action, err
}

type service struct {
	dbos dbos.Context
	// A workflow's own handle hears its result at once. One that is retrieved by id polls, once a second.
	handles sync.Map
}

func (s *service) start(_, action string) (string, error) {
	handle, err := dbos.RunWorkflow(s.dbos, approval, action)
	if err != nil {
		return "", err
	}
	s.handles.Store(handle.GetWorkflowID(), handle)
	return handle.GetWorkflowID(), nil
}

func (s *service) handle(id string) (dbos.WorkflowHandle[string], error) {
	if handle, ok := s.handles.Load(id); ok {
		return handle.(dbos.WorkflowHandle[string]), nil
	}
	return nil, errors.New("no such workflow")
}

func (s *service) status(id, _ string) (string, error) {
	handle, err := s.handle(id)
	if err != nil {
		return "", err
	}
	status, err := handle.GetStatus()
	return string(status.Status), err
}

func (s *service) decide(id, decision string) (string, error) {
	return "", dbos.Send(s.dbos, id, decision, topic)
}

func (s *service) result(id, _ string) (string, error) {
	handle, err := s.handle(id)
	if err != nil {
		return "", err
	}
	defer s.handles.Delete(id)
	return handle.GetResult()
}

func route(pattern string, answer func(id, body string) (string, error)) {
	http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var text string
		body, err := io.ReadAll(r.Body)
		if err == nil {
			text, err = answer(r.PathValue("id"), string(body))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, text) // the client sees that it failed
	})
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: dbos HOST:PORT DATABASE-URL")
	}
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "approvals", DatabaseURL: os.Args[2], Logger: quiet})
	if err != nil {
		log.Fatal(err)
	}
	dbos.RegisterWorkflow(ctx, approval)
	if err := dbos.Launch(ctx); err != nil {
		log.Fatal(err)
	}
	s := &service{dbos: ctx}
	route("POST /requests", s.start)
	route("GET /requests/{id}", s.status)
	route("POST /requests/{id}/decision", s.decide)
	route("GET /requests/{id}/result", s.result)
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening")
	log.Fatal(http.Serve(listener, nil))
}
