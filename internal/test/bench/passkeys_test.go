//go:build bench

package bench

import (
	"net/http"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/passkeytest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// usePasskeys needs a host name, so it goes to a replica that has one.
func usePasskeys(v *visit) {
	if v.named == nil {
		v.named = v.Replica(testkit.NoJobs, testkit.OnLocalhost)
	}
	signer, admin := v.timed(v.named.Person(v.name, identity.Reviewer)), v.timed(v.named.SignIn("admin"))
	key, spare := passkeytest.Enrol(v.b, signer, v.named.URL), passkeytest.New(v.b, v.named.URL)
	key.Approve(signer, v.ask("signed")).Want(http.StatusSeeOther)
	spare.Enrol(signer, nil, "ask_admins", "yes").Want(http.StatusSeeOther)
	get(signer, "/passkeys")
	get(signer, "/passkeys/passkeys.json")
	get(admin, "/admin/passkeys")
	post(admin, "/admin/passkeys/approve", "id", spare.ID)
	post(admin, "/admin/passkeys/remove", "id", spare.ID)
	key.Submit(signer, "/passkeys/remove", "id", key.ID).Want(http.StatusSeeOther)
}
