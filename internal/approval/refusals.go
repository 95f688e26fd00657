package approval

import "github.com/countersign-desk/countersign/internal/fault"

// Why a person cannot act on a request.
var (
	ErrNotReviewer   = fault.Forbidden("not_reviewer", "You do not hold the role that lets people decide this.")
	ErrRoleRequired  = fault.Forbidden("role_required", "This request needs a role that you do not hold.")
	ErrNoOverride    = fault.Forbidden("override_not_allowed", "Break-glass needs the override role, and a policy that allows it for this action.")
	ErrOwnRequest    = fault.Forbidden("own_request", "This was asked for you or by your agent, so someone else must decide.")
	ErrTookPart      = fault.Forbidden("took_part", "You escalated this request or took part in the one it appeals, so someone else must decide.")
	ErrEscalated     = fault.Forbidden("escalated", "A colleague escalated this request, so only someone in the role that they chose can turn it down.")
	ErrStaleLogin    = fault.Forbidden("fresh_login_required", "Approving this needs a recent sign-in. Sign in again, then decide.")
	ErrNotMaker      = fault.Forbidden("not_maker", "Only the agent, or someone it works for, can do this.")
	ErrEnded         = fault.Conflict("not_pending", "This request has already ended.")
	ErrExpired       = fault.Conflict("expired", "This request has expired.")
	ErrEvidenceMoved = fault.Conflict("evidence_changed", "The evidence has changed since you opened the page. Read it again before you decide.")
	ErrCounted       = fault.Conflict("already_counted", "Your part is done, by you or by a colleague. This request now waits for someone else.")
	ErrVoid          = fault.Conflict("void", voidPrefix+"what it would change has changed since it was proposed.")
	ErrProposerGone  = fault.Conflict("void", voidPrefix+"whoever proposed it has lost the right to.")
	ErrReplaced      = fault.Conflict("void", voidPrefix+"the same key has proposed another since.")
	ErrOwnRemoval    = fault.Forbidden("own_removal", "You cannot reject your own removal. Only a third admin can.")
	ErrNoAppeal      = fault.Conflict("not_appealable", "Only a rejection can be appealed, and only once.")
	ErrSuperseded    = ErrNoAppeal.Saying("The same action has been asked again since, so this rejection can no longer be appealed.")
	ErrNotRevocable  = fault.Conflict("not_revocable", "Only an approval that can still be claimed can be revoked.")
)

// What a submission lacks.
var (
	ErrUnknownAction = fault.Incomplete("unknown_action", "Choose approve, reject, ask or escalate.").At("/action")
	ErrUnconfirmed   = fault.Incomplete("confirmation_required", "Tick the box to confirm that you have read the evidence.").At("/confirm")
	ErrNoComment     = fault.Incomplete("comment_required", "Say why, in a comment.").At("/comment")
	ErrLongComment   = fault.Incomplete("limit_exceeded", "A comment may be at most %d bytes long.", MaxCommentBytes).At("/comment")
	ErrBadReason     = fault.Incomplete("invalid_reason_code", "A reason code is up to 64 letters, digits, dots, colons, hyphens and underscores.").At("/reason_code")
	ErrNoReason      = fault.Incomplete("reason_code_required", "Break-glass needs a reason code.").At("/reason_code")
	ErrNoAuthority   = fault.Incomplete("authority_required", "Name the authority for break-glass, such as an incident number: one line, with no email address.").At("/authority_reference")
	ErrNoRole        = fault.Incomplete("role_missing", "Choose the role to escalate to.").At("/role")
	ErrIneligible    = fault.Incomplete("assignee_ineligible", "That person cannot decide this request.").At("/assignee")
	ErrNotEditable   = fault.Incomplete("not_editable", "This value cannot be edited.")
)

// Why an agent cannot claim.
var (
	ErrNotApproved    = fault.Conflict("not_approved", "The request has not been approved.")
	ErrInputMismatch  = fault.Conflict("input_mismatch", "This is not the input that was asked for.").At("/input")
	ErrAlreadyClaimed = fault.Conflict("already_claimed", "The approval has already been claimed.")
	ErrClaimExpired   = fault.Conflict("claim_expired", "The approval was not claimed in time. Ask again.")
	ErrRevoked        = fault.Conflict("revoked", "The approval has been revoked.")
	ErrBlocked        = fault.Conflict("blocked", "Policy now forbids this action.")
)
