package ledger

// Kind says what an entry's record is. It is lower-case ASCII.
type Kind string

// The kinds of entry.
const (
	KindAudit       Kind = "audit"       // a policy decision, by the gate or imported
	KindLineage     Kind = "lineage"     // where data came from
	KindEvidence    Kind = "evidence"    // the record is the document that reviewers are shown
	KindRequest     Kind = "request"     // a request opened, or changed other than by a ballot
	KindBallot      Kind = "ballot"      // one person approved, rejected or escalated
	KindRefusal     Kind = "refusal"     // an attempt on a request that the rules refused
	KindEvent       Kind = "event"       // the signed approval event that ends a request
	KindClaim       Kind = "claim"       // an agent took its approval
	KindOutcome     Kind = "outcome"     // a claimed action ran
	KindUnpermitted Kind = "unpermitted" // an action ran although it was blocked or never claimed
	KindCheck       Kind = "check"       // the result of a ledger check
	KindAlert       Kind = "alert"       // an alert was raised or acknowledged; no alert rule sees these
	KindStall       Kind = "stall"       // a destination stopped taking what we send
	KindTamper      Kind = "tamper"      // a server found a row that no server wrote
	KindSignIn      Kind = "sign_in"
	KindSignOut     Kind = "sign_out"
	KindReading     Kind = "reading" // someone looked at a record, a session or a trace
	KindChange      Kind = "change"  // an admin change
	KindExport      Kind = "export"
	KindWitness     Kind = "witness" // a witness stopped cosigning, or began again
	KindPurge       Kind = "purge"
	KindKey         Kind = "key"
	KindRollback    Kind = "rollback"
)

// The kinds that hold what others sent us. None of them is KindEvent,
// so nothing that counts our own decisions can mistake one for ours.
const (
	KindExternal     Kind = "external_event" // another system's event that passed its checks
	KindQuarantine   Kind = "quarantine"     // one that did not
	KindFailedVerify Kind = "verify_failure" // a file that failed on the verify page
)

// Kinds lists them all.
var Kinds = []Kind{
	KindAudit, KindLineage, KindEvidence, KindRequest, KindBallot, KindRefusal, KindEvent, KindClaim, KindOutcome,
	KindUnpermitted, KindSignIn, KindChange, KindExport, KindPurge, KindKey, KindRollback, KindCheck, KindWitness,
	KindExternal, KindQuarantine, KindFailedVerify, KindAlert, KindStall, KindTamper, KindSignOut, KindReading,
}

// Permanent reports whether entries of this kind never expire.
func (k Kind) Permanent() bool { return k == KindPurge || k == KindKey || k == KindRollback }
