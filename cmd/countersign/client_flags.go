package main

import (
	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/agent"
)

// clientFlags is embedded by every command that is a client of the HTTP API.
type clientFlags struct {
	URL    string `env:"COUNTERSIGN_URL" help:"Address of the Countersign server. By default http://127.0.0.1:8080, or without a key the one that you last logged in to."`
	APIKey string `name:"api-key" env:"COUNTERSIGN_API_KEY" help:"An API key. Without one, a hook or the MCP proxy uses your login. Prefer the variable: other users can read a command line."`
}

func (f clientFlags) client() (*client.Client, error) { return agent.Connect(f.URL, f.APIKey) }
