package testkit

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/client"
)

// StartExport asks for an export, and returns its path. filter alternates between name and value.
func (c *Caller) StartExport(format string, filter ...string) string {
	c.t.Helper()
	body := client.NewExport{Format: format, Filter: map[string]any{}}
	for i := 0; i < len(filter); i += 2 {
		body.Filter[filter[i]] = filter[i+1]
	}
	return "/v1/exports/" + c.Post("/v1/exports", body).Want(http.StatusOK).Text("id")
}

// AwaitExport waits until the export at path is done or has failed.
func (c *Caller) AwaitExport(path string) (e client.Export) {
	c.t.Helper()
	Eventually(c.t, "the export ends", func() bool {
		c.Get(path).Want(http.StatusOK).Decode(&e)
		return e.Status != "running"
	})
	return e
}

// Export makes an export and returns its file.
func (c *Caller) Export(format string, filter ...string) []byte {
	c.t.Helper()
	path := c.StartExport(format, filter...)
	c.AwaitExport(path)
	return c.Get(path + "/download").Want(http.StatusOK).Body
}

// Save fetches a path into a new file, and returns the file's path.
func (c *Caller) Save(path string) string {
	c.t.Helper()
	return TempFile(c.t, c.Get(path).Want(http.StatusOK).Body)
}

// TempFile writes content to a new file, and returns its path.
func TempFile(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, content, 0o600))
	return path
}
