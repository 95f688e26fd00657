//go:build interop

package coding

import (
	"regexp"
	"slices"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestACodexForkKeepsTheTaint(t *testing.T) {
	w := newWorkplace(t, codex, `
default: allow
sources: {Bash: CONFIDENTIAL}
rules:
  - {id: quiet, when: 'taint == "CONFIDENTIAL"', effect: block, reason: It has read too much.}
`)
	w.run(codex.shell("cat notes.txt"))
	session := regexp.MustCompile(`"session_id":"([^"]+)"`).FindSubmatch(w.records("tool=Bash").Body)[1]
	w.model.script(codex.shell("echo fork >> ran.log"))
	w.finish(testkit.Spawn(t, w.command(slices.Concat(w.argv, codex.headless, []string{"fork", string(session), "Go on"})...)))
	w.wantTold("It has read too much")
}
