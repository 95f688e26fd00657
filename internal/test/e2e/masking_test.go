package e2e

import (
	"net/http"
	"testing"

	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestAnImportIsMaskedByThePolicyThatHoldsWhenItIsStored(t *testing.T) {
	k := startKeeping(t)
	other := k.Replica()
	for path, body := range map[string]string{
		"records":         logLine("r", `,"input":{"records":"marker"}`),
		"lineage":         `{"lineage_id":"l-1","lineage":"marker"}`,
		"approval-events": `{"approval-events":"marker"}`,
	} {
		other.Publish("masking: {add: [" + path + "]}") // which the first server has yet to hear of
		k.log.Post("/v1/"+path, body).Want(http.StatusOK)
		if tables := k.tablesWith("marker"); tables != nil {
			t.Fatalf("what was sent to /v1/%s can be read in %v", path, tables)
		}
	}
	k.wantKept(3, "convert_from(body, 'UTF8') LIKE '%masked 6 characters%'")
}

func TestAReviewerSeesWhetherAnEditChangesASecret(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	const edit = `{"a":"PASSWORD=hunter2","b":"PASSWORD=hunter2 ./run","c":"PASSWORD=hunter3"}`
	agent := s.Agent("coder", "gate", "read")
	id := agent.Ask("s", "Edit", edit).Request.ID
	evidence := agent.Get("/v1/requests/" + id + "/evidence").Want(http.StatusOK)
	masks := mask.Pattern.FindAllString(string(evidence.Body), 3)
	if len(masks) != 3 || masks[0] != masks[1] || masks[0] == masks[2] {
		t.Fatalf("the masks are %q", masks)
	}
	s.SignIn("reviewer").Get("/requests/" + id).WantWords(masks...)
}
