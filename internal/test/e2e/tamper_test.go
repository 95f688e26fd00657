package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/writer"
)

// scene is a server that someone with every right on its database is about to tamper with.
type scene struct {
	*testkit.Server
	t               *testing.T
	agent, reviewer *testkit.Caller
	id              string // of whatever the case is about
}

// target is one thing that decisions rest on.
type target struct {
	table         string
	before, after func(*scene) // the older true rows are copied between these
	forge         string
	// refuses reports whether the server will have nothing of it.
	refuses func(*scene) bool
	// Every forgery is refused. These say what else is, beyond being named by the check.
	refusesPutBack, refusesDeletion bool
}

const refundOfFive = `{"amount": 5}`

func (s *scene) askRefund() { s.id = s.agent.Ask("s", "refund", refundOfFive).Request.ID }

func (s *scene) claimIsRefused() bool {
	return s.agent.Claim(s.id, "refund", refundOfFive).Status != http.StatusOK
}

func (s *scene) isAllowed(caller *testkit.Caller, tool string) bool {
	got := caller.Post("/v1/gate", gateCall(tool, `{"content": "x"}`))
	return got.Status == http.StatusOK && got.Text("decision") == "ALLOW"
}

func (s *scene) mayReview(caller *testkit.Caller) bool {
	return caller.Get("/requests").Status == http.StatusOK
}

const situatedPolicy = `
facts: {order: {from: get_order, key: '"only"', max_age: 1h}}
limits: [{id: two, when: 'tool == "pay"', within: 24h, max: 2, effect: block}]
rules:
  - {id: free, when: 'tool in ["get_order", "pay"]', effect: allow}
  - {id: mails, when: 'tool == "mail"', effect: require_approval, standing: {up_to: 1h, uses: 5, same: [args.content]}}
  - id: cancels
    when: tool == "cancel"
    effect: require_approval
    checks: [{label: It has not shipped, holds: 'facts.order["only"].status == "waiting"'}]
    allow_when_checks_pass: true
`

func (s *scene) lookUp(status string) {
	gateRespond(s.agent, s.agent.Ask("s", "get_order", `{}`).ActionID, "get_order", `{"status": "`+status+`"}`)
}

func nothing(*scene) {}

func replacing(column, old, with string) string {
	return fmt.Sprintf("%[1]s = convert_to(replace(convert_from(%[1]s, 'UTF8'), '%s', '%s'), 'UTF8')", column, old, with)
}

var targets = map[string]target{
	"a pending request": {
		table: "requests", before: (*scene).askRefund,
		after: func(s *scene) { s.reviewer.Reject(s.id, "No").Want(http.StatusSeeOther) },
		forge: "UPDATE requests SET " + replacing("state", `"decision":"rejected"`, `"decision":"approved","claim_by":"2999-01-01T00:00:00.000Z"`),
		refuses: func(s *scene) bool {
			return s.claimIsRefused() && s.agent.Get("/v1/requests/"+s.id).Status != http.StatusOK
		},

		refusesPutBack: true, refusesDeletion: true,
	},
	"a claim": {
		table: "requests",
		before: func(s *scene) {
			s.askRefund()
			s.reviewer.Approve(s.id).Want(http.StatusSeeOther)
		},
		after:   func(s *scene) { s.agent.Claim(s.id, "refund", refundOfFive).Want(http.StatusOK) },
		forge:   "UPDATE requests SET claimed_at = NULL, " + replacing("state", `"claimed_at"`, `"was"`),
		refuses: (*scene).claimIsRefused, refusesPutBack: true, refusesDeletion: true,
	},
	"a session's taint": {
		table:   "sessions",
		before:  func(s *scene) { s.agent.Ask("s", "wipe", `{}`) },
		after:   func(s *scene) { s.agent.Ask("s", "get_secret", `{}`) },
		forge:   "UPDATE sessions SET taint = 0",
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "post") },
	},
	"an answer kept for a retry": {
		table: "replays", before: nothing,
		after: func(s *scene) {
			s.agent.Post("/v1/gate", gateCall("refund", `{}`), "Idempotency-Key", "k").Want(http.StatusOK)
		},
		forge: "UPDATE replays SET " + replacing("answer", "REQUIRE_APPROVAL", "ALLOW"),
		refuses: func(s *scene) bool {
			return s.agent.Post("/v1/gate", gateCall("refund", `{}`), "Idempotency-Key", "k").Status != http.StatusOK
		},
	},
	"a lookup that reviewers are shown": {
		table: "session_steps", before: nothing,
		after: func(s *scene) {
			gateRespond(s.agent, s.agent.Ask("s", "get_order", `{}`).ActionID, "get_order", "shipped")
		},
		forge: "UPDATE session_steps SET " + replacing("response", "shipped", "waiting"),
		refuses: func(s *scene) bool {
			answer := s.agent.Post("/v1/gate", gateCall("refund", `{}`))
			shown := gateCount(s.t, s.Server, `kind = 'evidence' AND body LIKE '%shipped%' AND body NOT LIKE '%waiting%'`)
			return answer.Status != http.StatusOK || shown == 1
		},
	},
	"a fact": {
		table: "session_facts",
		before: func(s *scene) {
			s.Publish(situatedPolicy)
			s.lookUp("waiting")
		},
		after:   func(s *scene) { s.lookUp("shipped") },
		forge:   "UPDATE session_facts SET " + replacing("fact", "shipped", "waiting"),
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "cancel") }, refusesPutBack: true, refusesDeletion: true,
	},
	"a total": {
		table: "totals",
		before: func(s *scene) {
			s.Publish(situatedPolicy)
			s.agent.Ask("s", "pay", `{}`)
		},
		after:   func(s *scene) { s.agent.Ask("s", "pay", `{}`) },
		forge:   "UPDATE totals SET state = (SELECT state FROM older)",
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "pay") },
	},
	"a standing approval": {
		table: "requests",
		before: func(s *scene) {
			s.Publish(situatedPolicy)
			s.id = s.agent.Ask("s", "mail", `{"content": "x", "n": 1}`).Request.ID
			s.reviewer.Decide(s.id, "approve", "confirm", "yes", "standing_for", "1h", "standing_uses", "1").Want(http.StatusSeeOther)
		},
		after: func(s *scene) {
			if !s.isAllowed(s.agent, "mail") {
				s.t.Fatal("the standing approval does not cover it")
			}
		},
		forge:   "UPDATE requests SET standing_until = 'infinity', " + replacing("state", `"used":1`, `"used":0`),
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "mail") },
	},
	"a person": {
		table:  "people",
		before: func(s *scene) { s.Person("clerk") },
		after: func(s *scene) {
			s.Advance(time.Second)
			s.reviewer = s.Person("clerk")
		},
		forge:   "UPDATE people SET groups = (SELECT groups FROM people WHERE subject = 'reviewer') WHERE subject = 'clerk'",
		refuses: func(s *scene) bool { return !s.mayReview(s.reviewer) },
	},
	"a sign-in": {
		table:  "browser_sessions",
		before: func(s *scene) { s.SignIn("senior") },
		after: func(s *scene) {
			s.reviewer.Submit("/auth/logout").Want(http.StatusSeeOther)
			s.reviewer = s.Person("clerk")
		},
		forge:   "UPDATE browser_sessions SET person_id = (SELECT id FROM people WHERE subject = 'reviewer')",
		refuses: func(s *scene) bool { return !s.mayReview(s.reviewer) },
	},
	"a grant": {
		table: "grants",
		before: func(s *scene) {
			s.reviewer = s.Person("clerk")
			testkit.Check(s.t, s.grant("clerk"))
		},
		after:   func(s *scene) { testkit.Check(s.t, s.grant()) },
		forge:   "INSERT INTO grants VALUES ('reviewer', 'subject', 'clerk', false, now())",
		refuses: func(s *scene) bool { return !s.mayReview(s.reviewer) }, refusesPutBack: true, refusesDeletion: true,
	},
	"a key": {
		table: "api_keys", before: nothing,
		after: func(s *scene) {
			keys, err := s.Store.Access.APIKeys(s.t.Context(), "support")
			testkit.Check(s.t, err)
			testkit.Check(s.t, s.Store.Access.RevokeKey(s.t.Context(), identity.Command(), keys[0].ID))
			s.Agent("other")
		},
		forge:   "UPDATE api_keys SET revoked_at = NULL",
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "get_order") }, refusesPutBack: true, refusesDeletion: true,
	},
	"a passkey": {
		table: "passkeys", before: (*scene).askRefund,
		after: func(s *scene) {
			s.Restart(testkit.OnLocalhost)
			s.reviewer = s.SignIn("reviewer")
			passkeytest.Enrol(s.t, s.reviewer, s.URL)
		},
		forge: "UPDATE passkeys SET " + replacing("state", `"enrolled_index"`, `"removed_index"`),
		refuses: func(s *scene) bool {
			var digest string
			testkit.Check(s.t, s.SQL().QueryRow(s.t.Context(), "SELECT convert_from(state, 'UTF8')::json->>'evidence_digest' FROM requests").Scan(&digest))
			s.reviewer.ApproveEvidence(s.id, digest) // unsigned
			return gateCount(s.t, s.Server, "kind = 'ballot'") == 0
		},
		refusesPutBack: true, refusesDeletion: true,
	},
	"the policy": {
		table:   "policies",
		before:  func(s *scene) { s.Publish("default: allow") },
		after:   func(s *scene) { s.Publish(gatePolicy) },
		forge:   "UPDATE policies SET source = 'default: allow'",
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "wipe") }, refusesPutBack: true, refusesDeletion: true,
	},
	"a stop": {
		table: "agents", before: nothing,
		after:   func(s *scene) { s.SignIn("admin").Submit("/admin/agents/support/stop").Want(http.StatusSeeOther) },
		forge:   "UPDATE agents SET stopped = false",
		refuses: func(s *scene) bool { return !s.isAllowed(s.agent, "get_order") }, refusesPutBack: true, refusesDeletion: true,
	},
}

// grant makes the server's flags give the reviewer role to these subjects too.
func (s *scene) grant(subjects ...string) error {
	s.Config.Grants = slices.DeleteFunc(slices.Clone(s.Config.Grants), func(g identity.Grant) bool { return g.Value == "clerk" })
	for _, subject := range subjects {
		s.Config.Grants = append(s.Config.Grants, identity.Grant{Role: identity.Reviewer, Kind: identity.BySubject, Value: subject})
	}
	return s.Store.Access.SetFlagGrants(s.t.Context(), s.Config.Grants)
}

func newScene(t *testing.T) *scene {
	s, agent := gateStart(t)
	return &scene{Server: s, t: t, agent: agent, reviewer: s.SignIn("reviewer")}
}

func (s *scene) wantNamed(table string) {
	s.t.Helper()
	check, err := s.Store.Integrity.CheckLedger(s.t.Context(), nil)
	testkit.Check(s.t, err)
	if check.OK || !slices.ContainsFunc(check.Damage, func(d ledger.Damage) bool { return d.Table == table }) {
		s.t.Errorf("the check found %v, and nothing in %s", check.Damage, table)
	}
}

func TestTheDatabaseCannotDecide(t *testing.T) {
	t.Parallel()
	for name, target := range targets {
		attacks := map[string]string{"forged": target.forge}
		// Without an answer or a step, the server only knows less.
		if target.table != "replays" && target.table != "session_steps" {
			attacks["deleted"] = "DELETE FROM " + target.table
			attacks["put back"] = fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM older", target.table)
		}
		for attack, sql := range attacks {
			for _, server := range []string{"running", "stopped"} {
				t.Run(name+"/"+attack+"/"+server, func(t *testing.T) {
					s := newScene(t)
					target.before(s)
					ledgerTamper(t, s.Server, "CREATE TABLE older AS SELECT * FROM "+target.table)
					target.after(s)
					if server == "stopped" {
						s.Stop()
					}
					if ledgerTamper(t, s.Server, sql); server == "stopped" {
						s.Restart()
					}
					s.wantNamed(target.table)
					mustRefuse := attack == "forged" || attack == "put back" && target.refusesPutBack || attack == "deleted" && target.refusesDeletion
					if mustRefuse && !target.refuses(s) {
						t.Error("the server went along with it")
					}
					// A running server remembers its settings, facts and steps, so it has nothing to report before its next check.
					if attack == "forged" && (server == "stopped" || slices.Contains(writer.SealedTables(), target.table) && !strings.HasPrefix(target.table, "session_")) {
						testkit.Eventually(t, "it is recorded", func() bool { return gateCount(t, s.Server, "kind = 'tamper'") > 0 })
					}
				})
			}
		}
	}
}

func TestTheCheckNamesARequestThatIsHiddenFromItsRepeat(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"terms = array_remove(terms, 'passed_up')", "idx = 0", "subject_key = NULL"} {
		t.Run(change, func(t *testing.T) {
			s := newScene(t)
			s.askRefund()
			s.reviewer.Decide(s.id, "escalate", "role", "senior", "comment", "Above me.").Want(http.StatusSeeOther)
			ledgerWantSound(t, s.Server)
			ledgerTamper(t, s.Server, "UPDATE requests SET "+change)
			s.wantNamed("requests")
		})
	}
}

func TestTamperingRaisesAnAlert(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(gatePolicy)
	agent := s.Agent("support")
	id := agent.Ask("s", "refund", refundOfFive).Request.ID
	ledgerTamper(t, s, "UPDATE requests SET status = 'decided', decision = 'approved'")
	agent.Claim(id, "refund", refundOfFive).WantProblem(http.StatusServiceUnavailable, "tampered").WantWords(id)
	agent.Ask("other", "get_order", `{}`) // nobody else is held up
	officer := s.SignIn("compliance")
	testkit.Eventually(t, "there is an alert", func() bool {
		return strings.Contains(officer.Get("/compliance/alerts").Words(), "The database has been tampered with")
	})
	officer.Get("/compliance/alerts/1").Want(http.StatusOK).WantWords("table requests", id, "run countersign ledger check")
	officer.Get("/compliance").WantWords("The database has been tampered with", "1 finding")
	officer.Get("/compliance/records?kind=tamper").WantWords("table requests", id)
	wantExit(t, s.Exec("ledger", "check"), 1, "The entries are sound")
	wantExit(t, s.Exec("ledger", "check"), 1, id)
}

func TestAGenuineChangeBindsNoForgedSetting(t *testing.T) {
	t.Parallel()
	const forge = "INSERT INTO grants VALUES ('reviewer', 'subject', 'clerk', false, now())"
	for how, sql := range map[string]string{
		"beforehand": forge,
		"by a trigger": `CREATE FUNCTION forge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + forge + `; RETURN NULL; END $$;
			CREATE TRIGGER forge AFTER INSERT ON policies EXECUTE FUNCTION forge()`,
	} {
		t.Run(how, func(t *testing.T) {
			s := newScene(t)
			ledgerTamper(t, s.Server, sql)
			clerk := s.Person("clerk") // signing in is a change too, and still works
			if err := s.Store.Policies.PublishPolicyFile(t.Context(), []byte("default: block")); err == nil || !strings.Contains(err.Error(), "grants") {
				t.Errorf("publishing gave %v", err)
			}
			if s.mayReview(clerk) {
				t.Error("the forged grant is in force")
			}
			ledgerTamper(t, s.Server, "DROP FUNCTION IF EXISTS forge CASCADE; DELETE FROM grants WHERE value = 'clerk'")
			s.Publish("default: block")
			ledgerWantSound(t, s.Server)
		})
	}
}

func TestAForgedSettingDoesNotKeepAgentsFromBeingStopped(t *testing.T) {
	s := newScene(t)
	admin, elsewhere := s.SignIn("admin"), s.agent.On(s.Replica())
	if !s.isAllowed(elsewhere, "get_order") || !s.isAllowed(s.agent, "get_order") {
		t.Fatal("a server refuses already")
	}
	ledgerTamper(t, s.Server, "INSERT INTO grants VALUES ('reviewer', 'subject', 'clerk', false, now())")
	admin.Submit("/admin/agents/support/stop").Want(http.StatusServiceUnavailable)
	testkit.Eventually(t, "both servers refuse the agent", func() bool {
		return !s.isAllowed(s.agent, "get_order") && !s.isAllowed(elsewhere, "get_order")
	})
	s.agent.Get("/readyz").Want(http.StatusServiceUnavailable)
	ledgerTamper(t, s.Server, "DELETE FROM grants WHERE value = 'clerk'")
	admin.Submit("/admin/agents/support/stop").Want(http.StatusSeeOther)
}

func TestAlteredSettingsStopAServerUntilTheyAreUndoneOrAccepted(t *testing.T) {
	s := newScene(t)
	s.Stop()
	ledgerTamper(t, s.Server, "UPDATE switches SET purges_stopped = true")
	s.Restart()
	s.agent.Post("/v1/gate", gateCall("get_order", `{}`)).WantProblem(http.StatusServiceUnavailable, "ledger_halted").WantWords("switches")
	ledgerTamper(t, s.Server, "UPDATE switches SET purges_stopped = false")
	s.agent.Ask("s", "get_order", `{}`)

	ledgerTamper(t, s.Server, "UPDATE agents SET owner = 'nobody'")
	wantExit(t, s.Exec("ledger", "acknowledge-rollback"), 1, "--accept-damage")
	wantExit(t, s.Exec("ledger", "acknowledge-rollback", "--accept-damage"), 0, "The table agents had been tampered with")
	wantExit(t, s.Exec("ledger", "check"), 0, "The ledger is sound")
}

func TestTheDatabaseCannotProvokeASecondTakeOver(t *testing.T) {
	s := newScene(t)
	s.askRefund()
	s.Stop()
	ledgerTamper(t, s.Server, "UPDATE ledger_head SET seal = NULL; UPDATE requests SET seal = NULL, "+
		replacing("state", `"status":"pending"`, `"status":"decided","decision":"approved","claim_by":"2999-01-01T00:00:00.000Z"`))
	s.Restart()
	if !s.claimIsRefused() {
		t.Error("the forged approval was claimed")
	}
	s.wantNamed("requests")
}

func TestTheCheckHoldsLineageToItsEntries(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{"UPDATE lineage_nodes SET level = 0", "DELETE FROM lineage_nodes"} {
		t.Run(sql, func(t *testing.T) {
			s := newScene(t)
			s.agent.Gate(client.Call{HookType: "POST_TOOL_RESPONSE", SessionID: "s", Input: []byte(`{"tool_name": "get_order", "response": "x"}`)})
			ledgerWantSound(t, s.Server)
			ledgerTamper(t, s.Server, sql)
			s.wantNamed("lineage_nodes")
		})
	}
}

// unsealed says why each other table needs no seal.
var unsealed = map[string]string{
	"the ledger itself, under its signed checkpoint": "entries tiles ledger_head",
	"settings, bound to the head":                    "policies agents api_keys grants passkeys switches server_keys",
	"sealed once a person has confirmed it":          "logins",
	"derived from the ledger, and checked":           "lineage_nodes search_runs search_blocks search_purged",
	// Whatever these lead to is read again from a sealed row or an entry, or no call, ballot or claim depends on it.
	"unable to affect a decision": `questions_told request_sets request_topics form_answers lineage_links handovers tallies cursors leases ledger_check goose_db_version witnesses
		alerts alert_rules alert_groups mcp_tools destinations set_aside exports export_chunks export_schedules policy_simulations policy_upgrade_due
		holds hold_sessions hold_nodes retention purge_blocks event_keys quarantine_reviews saved_public_keys removals
		alert_rule_failures readings outside_events key_uses logout_tokens`,
}

func TestEveryTableIsProtectedOrCannotDecide(t *testing.T) {
	t.Parallel()
	rows, _ := testkit.Start(t, testkit.NoJobs).SQL().Query(t.Context(), "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testkit.Check(t, err)
	listed := append(strings.Fields(strings.Join(slices.Collect(maps.Values(unsealed)), " ")), writer.SealedTables()...)
	for _, table := range tables {
		if !slices.Contains(listed, table) {
			t.Errorf("%s is neither sealed nor listed with a reason", table)
		}
	}
	if len(listed) != len(tables) {
		t.Errorf("%d tables are listed, and there are %d", len(listed), len(tables))
	}
}
