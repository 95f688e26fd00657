package gate

import (
	"cmp"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// sharedKey is the holder of a session that a plain key has begun, beside those of people.
const sharedKey = "shared key"

var errSessionTaken = fault.Forbidden("session_taken", "That session is someone else's. Use another session id.").At("/session_id")

// verified adds what we know of the requester, as of the settings that the call is judged on.
func (b snapshot) verified(call policy.Call, key identity.Key) policy.Call {
	if key.Personal() {
		call.Personal, call.Groups = true, b.settings.APIKeys[key.ID].Groups()
	}
	return call
}

// checkHolder keeps each person to their own sessions.
func (a actor) checkHolder(tx *writer.Tx) error {
	states, own := sessions.ByKey.In(tx), cmp.Or(a.key.HolderID(), sharedKey)
	if cmp.Or(states[a.sessionKey].Holder, own) != own {
		return errSessionTaken
	}
	if holder := states[a.callee.Key].Holder; a.key.Personal() && holder != sharedKey && cmp.Or(holder, own) != own {
		return errSessionTaken.At("/input/callee_session_id")
	}
	return nil
}

// holder is whose a session is once the actor has used it. It is empty under an agent that nobody can log in to.
func (a actor) holder(set *writer.Settings) string {
	if len(set.Agents[a.key.Agent].Groups) == 0 {
		return ""
	}
	return cmp.Or(a.key.HolderID(), sharedKey)
}
