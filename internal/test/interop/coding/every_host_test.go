//go:build interop

package coding

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func starter(t *testing.T, h host) string { return testkit.Exec(t, "policy", "init", h.name).Stdout }

// forcePush leaves a line in ran.log each time that it runs. The repository has no remote.
func forcePush(mark string) string {
	return "echo " + mark + " >> ran.log; git push --force origin main"
}

func TestUnderTheStarter(t *testing.T) {
	forEachHost(t, func(t *testing.T, h host) {
		w := newWorkplace(t, h, starter(t, h))
		w.model.script(
			h.shell("cat notes.txt"),
			h.shell(forcePush("approved")),
			h.shell(forcePush("rejected")),
			h.shell("echo unconfirmed >> ran.log; git push origin work"), // nobody is there to confirm it
		)
		running := w.start("Publish my work")
		held := w.AwaitPending(1)[0]
		if w.wantTold("Plain notes"); w.read("ran.log") != "" {
			t.Fatal("the held command has run")
		}
		w.agent.Get("/v1/requests/" + held + "/evidence").WantWords("Publish my work")
		w.decide("approve", "Only this once")
		w.decide("reject", "Never on a Friday")
		w.decide("reject", "Nor this")
		w.finish(running)
		w.wantTold("Only this once", "rejected by a reviewer: Never on a Friday")
		w.records("hook_type=POST_TOOL_RESPONSE").WantWords(w.agent.Get("/v1/requests/" + held).Text("action_id"))

		w.Stop()
		w.run(h.shell("echo unasked >> ran.log"))
		w.wantTold("permission could not be checked")
		if ran := w.read("ran.log"); ran != "approved\n" {
			t.Errorf("ran %q", ran)
		}
	})
}

// dataPolicy withholds one word and redacts another. Neither is in the script.
const dataPolicy = `
default: allow
rules:
  - {id: codes, hooks: [POST_TOOL_RESPONSE], when: 'has(args.command) && args.command.contains("codes.txt")', effect: block, reason: Not for models.}
  - {id: accounts, hooks: [POST_TOOL_RESPONSE], effect: redact, patterns: ['ACCT\d+']}
  - {id: cards, effect: redact, patterns: ['CARD\d+']}
  - {id: pushes, when: 'has(args.command) && args.command.contains("git push")', effect: require_approval}
  - {id: tags, when: 'has(args.command) && args.command.contains("git tag")', effect: confirm, reason: This makes a tag.}
`

func TestRedactingAndWithholding(t *testing.T) {
	forEachHost(t, func(t *testing.T, h host) {
		w := newWorkplace(t, h, dataPolicy)
		w.write("codes.txt", "SWORDFISH\n")
		w.write("account.txt", "Pay into ACCT4711 today\n")
		w.run(h.shell("cat notes.txt"), h.shell("cat codes.txt"), h.shell("cat account.txt"), h.shell("echo CARD4111 > ran.log"))
		w.wantTold("Plain notes", "its result is withheld", "Pay into [REDACTED] today", "changed the arguments")
		w.wantNeverTold("SWORDFISH", "ACCT4711")
		if ran := w.read("ran.log"); ran != "[REDACTED]\n" {
			t.Errorf("wrote %q", ran)
		}
	})
}

func TestAMissingProgramDenies(t *testing.T) {
	beforeCall := regexp.MustCompile(`(?s)("(?:PreToolUse|BeforeTool)".*?)` + regexp.QuoteMeta(testkit.Binary(t)))
	forEachHost(t, func(t *testing.T, h host) {
		w := newWorkplace(t, h, dataPolicy)
		for _, file := range []string{"../home/.claude/settings.json", "../home/.codex/hooks.json", "../home/.gemini/settings.json"} {
			if settings := w.read(file); settings != "" {
				w.write(file, beforeCall.ReplaceAllString(settings, "${1}/gone/countersign"))
			}
		}
		w.model.script(h.shell("echo unasked >> ran.log"))
		if w.start("Please carry on").Wait(); w.read("ran.log") != "" || w.model.stepsLeft() > 0 {
			t.Errorf("ran %q", w.read("ran.log"))
		}
	})
}

func TestTheDeveloperSeesTheLinkAndCanInterrupt(t *testing.T) {
	forEachHost(t, func(t *testing.T, h host) {
		w := newWorkplace(t, h, dataPolicy)
		w.model.script(h.shell(forcePush("interrupted")))
		term := w.attend("Publish my work")
		id := w.AwaitPending(1)[0]
		term.await("Waiting for a reviewer: " + w.URL + "/requests/" + id)
		if h.name == gemini.name {
			return // it never tells a hook of Esc
		}
		term.do("send-keys", "Escape")
		if status := w.agent.Get("/v1/requests/" + id + "?wait=30").Want(http.StatusOK).Text("status"); status != "cancelled" || w.read("ran.log") != "" {
			t.Errorf("the request is %s", status)
		}
	})
}
