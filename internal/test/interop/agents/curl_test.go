//go:build interop

package agents

import (
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestTheCurlExample(t *testing.T) {
	t.Parallel()
	ownCode := agent.Integrations[len(agent.Integrations)-1].Examples
	w := newShop(t, program{"sh", "-c", ownCode[len(ownCode)-1].Code})
	if result := testkit.Finish(t, w.program.command(t, w.dir, w.agent)); !strings.Contains(result.Stdout, `"decision":"REQUIRE_APPROVAL"`) {
		t.Errorf("%+v", result)
	}
}
