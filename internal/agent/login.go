package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/countersign-desk/countersign/client"
)

// Login is a request for a personal credential, by the device flow of RFC 8628.
type Login struct {
	URL     string
	Agent   string // empty to choose in the browser
	Machine string
	// Prompt tells the person where to type which code.
	Prompt func(page, code string)
}

// Run returns once the person has answered in a browser, or the code has expired.
func (l Login) Run(ctx context.Context) (Credential, error) {
	server, err := ServerURL(l.URL, "")
	if err != nil {
		return Credential{}, err
	}
	transport, err := client.New(server, "none yet") // for its check of the address, and for following no redirect
	if err != nil {
		return Credential{}, err
	}
	transport.HTTP.Timeout = 30 * time.Second
	ctx = context.WithValue(ctx, oauth2.HTTPClient, transport.HTTP)
	flow := oauth2.Config{ClientID: "countersign", Endpoint: oauth2.Endpoint{
		DeviceAuthURL: server + "/v1/login/device", TokenURL: server + "/v1/login/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	device, err := flow.DeviceAuth(ctx, oauth2.SetAuthURLParam("agent", l.Agent), oauth2.SetAuthURLParam("machine", l.Machine))
	if err != nil {
		return Credential{}, explainLogin(server, err)
	}
	l.Prompt(device.VerificationURI, device.UserCode)
	for {
		token, err := flow.DeviceAccessToken(ctx, device)
		answer, answered := errors.AsType[*oauth2.RetrieveError](err)
		switch {
		case err == nil:
			agent, _ := token.Extra("agent").(string)
			person, _ := token.Extra("person").(string)
			return Credential{URL: server, Agent: agent, Person: person, Key: token.AccessToken, ExpiresAt: token.Expiry}, nil
		case ctx.Err() != nil:
			return Credential{}, errors.New("the login was interrupted")
		case !time.Now().Before(device.Expiry):
			return Credential{}, errors.New("the code has expired: run `countersign login` again")
		case answered && answer.ErrorCode != "":
			return Credential{}, explainLogin(server, err)
		}
		// The server is away for now, and the code outlives that.
	}
}

func explainLogin(server string, err error) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("cannot reach %s (name the server with --url): %w", server, err)
	}
	var problem client.Problem
	_ = json.Unmarshal(answer.Body, &problem) // it may be any server's page
	return fmt.Errorf("%s answered: %s", server, cmp.Or(answer.ErrorDescription, problem.Detail, answer.Response.Status))
}

// Revoke ends the credential at its server. One that has ended already is no error.
func (c Credential) Revoke(ctx context.Context) error {
	server, err := client.New(c.URL, c.Key)
	if err != nil {
		return err
	}
	err = server.DoJSON(ctx, client.Message{Method: http.MethodPost, Path: "/v1/logout"}, new(struct{}))
	if problem, refused := errors.AsType[*client.Problem](err); refused && problem.Code == "invalid_key" {
		return nil
	}
	return err
}
