package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/test/sinktest"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/store/alerts"
	"github.com/countersign-desk/countersign/store/delivery"
)

// watched is a destination and its receiver.
type watched struct {
	*sinktest.Receiver
	id, name string
	faults   []int // the answers that it can give when broken; 200 comes with a web page
	broken   bool
	stalls   int // how many had been recorded when the receiver last worked
}

func (w *watched) answer(status int) {
	if w.broken = status != 0; w.Config.Kind == sink.Email {
		w.AnswerMailbox("", status)
		return
	}
	w.Intercept(func(reply http.ResponseWriter, _ *http.Request) bool {
		if status != 0 {
			reply.WriteHeader(status)
			fmt.Fprint(reply, "<html>Sign in</html>")
		}
		return status != 0
	})
}

func (w *watched) tookTheLast() bool {
	attempts := w.Attempts()
	return len(attempts) == 0 || attempts[len(attempts)-1]
}

// deliveryModel breaks and mends receivers at random, and holds the server's word against theirs.
type deliveryModel struct {
	sending
	random  *rand.Rand
	all     []*watched
	pending []string
}

func (m *deliveryModel) watch(name, path string, r *sinktest.Receiver, kind sink.Kind, faults ...int) {
	config := r.Config
	config.Kind = kind
	m.all = append(m.all, &watched{Receiver: r, id: m.add(path, name, config, "roles", "reviewer"), name: name, faults: faults})
}

func (m *deliveryModel) some() *watched { return m.all[m.random.IntN(len(m.all))] }

func (m *deliveryModel) press(w *watched, button string) testkit.Response {
	return m.admin.Submit("/admin/destinations/" + w.id + "/" + button)
}

func (m *deliveryModel) stallsOf(w *watched) int {
	return gateCount(m.t, m.Server, "kind = 'stall' AND channel = $1", w.name)
}

// breakOne also sends the receiver something, so that it has an attempt to fail.
func (m *deliveryModel) breakOne() {
	w := m.some()
	if !w.broken {
		w.stalls = m.stallsOf(w)
	}
	w.answer(w.faults[m.random.IntN(len(w.faults))])
	m.ask()
	m.ask()
	m.end()
}

func (m *deliveryModel) mend(w *watched) {
	w.answer(0)
	testkit.Eventually(m.t, w.name+" is healthy after a good test", func() bool {
		m.press(w, "test").Want(http.StatusSeeOther)
		return m.destination(w.id).State == delivery.Healthy
	})
}

func (m *deliveryModel) ask() {
	m.Advance(sink.MessageGap)
	m.pending = append(m.pending, m.agent.Ask(fmt.Sprint("s-", m.random.Int()), "refund", "{}").Request.ID)
}

func (m *deliveryModel) end() {
	if len(m.pending) > 0 {
		m.agent.Post("/v1/requests/"+m.pending[0]+"/cancel", nil) // it may have expired
		m.pending = m.pending[1:]
	}
}

func (m *deliveryModel) endAll() {
	for len(m.pending) > 0 {
		m.end()
	}
}

// wantTrueHealth allows for an attempt that is under way.
func (m *deliveryModel) wantTrueHealth() {
	time.Sleep(300 * time.Millisecond)
	for _, w := range m.all {
		testkit.Eventually(m.t, w.name+" is healthy only if its last attempt arrived", func() bool {
			return m.destination(w.id).State != delivery.Healthy || w.tookTheLast()
		})
	}
}

// wantFailuresReported lets five minutes pass. Each failure must then have been recorded, and
// each record be part of an alert that names the destination and was open at the time.
func (m *deliveryModel) wantFailuresReported() {
	for _, w := range m.all {
		if w.broken && !w.tookTheLast() {
			testkit.Eventually(m.t, "the failure of "+w.name+" is recorded", func() bool {
				if m.stallsOf(w) > w.stalls {
					return true
				}
				m.Advance(time.Minute)
				time.Sleep(200 * time.Millisecond)
				return false
			})
		}
	}
	size, raised := m.size(), m.alerts()
	rows, _ := m.Store.DB.Quick.Query(m.t.Context(), "SELECT idx, channel FROM entries WHERE kind = 'stall' AND idx < $1", size)
	var index int64
	var name string
	_, err := pgx.ForEachRow(rows, []any{&index, &name}, func() error {
		if !slices.ContainsFunc(raised, func(a alerts.Alert) bool {
			closed := a.Alert.AcknowledgedIdx != nil && *a.Alert.AcknowledgedIdx < index
			return !closed && slices.Contains(a.Alert.Links, index) && strings.HasSuffix(a.Title, ": "+name)
		}) {
			return fmt.Errorf("the stall of %s in entry %d reached nobody", name, index)
		}
		return nil
	})
	testkit.Check(m.t, err)
	for _, a := range raised {
		m.admin.Submit(fmt.Sprintf("/compliance/alerts/%d/acknowledge", a.Alert.ID))
	}
}

func TestHealthyMeansThatTheLastAttemptArrivedAndEveryFailureIsReported(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &deliveryModel{sending: startSending(t), random: rand.New(rand.NewPCG(seed, 20))}
			m.SignIn("reviewer")
			siem, relay := sinktest.Webhook(t), sinktest.Mail(t)
			m.watch("siem", "/admin/destinations", siem, sink.Webhook, 200, 403, 410, 503)
			m.watch("room", "/admin/notifications", sinktest.Teams(t), sink.Teams, 200, 400, 404, 503)
			m.watch("mail", "/admin/notifications", relay, sink.Email, 421, 451, 550)
			m.watch("support", "/admin/notifications", sinktest.Webhook(t), delivery.ForCallback, 400, 410, 503)
			moves := []func(){
				m.breakOne, m.breakOne, m.breakOne, m.ask, m.endAll, m.wantFailuresReported,
				func() { m.mend(m.some()) },
				func() { m.press(m.some(), "resume").Want(http.StatusSeeOther) },
			}
			for range 24 {
				moves[m.random.IntN(len(moves))]()
				m.wantTrueHealth()
			}
			m.wantFailuresReported()

			m.ask()
			for _, w := range m.all {
				m.mend(w)
			}
			m.Advance(sink.MessageGap)
			m.wantMessage(relay, m.pending[len(m.pending)-1])
			wantFirstDeliveriesInOrder(t, siem, m.drain(m.all[0].id))
		})
	}
}
