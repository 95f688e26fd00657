package jobs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/delivery"
)

var topicOfStep = map[string]sink.Topic{
	approval.Opened: sink.TopicNew, approval.Escalated: sink.TopicEscalated, approval.Edited: sink.TopicEdited, approval.Assigned: sink.TopicAssigned,
}

// noticesOf returns what a channel has to say about the news.
func noticesOf(news delivery.News, channel delivery.Lease, publicURL string) (notices []sink.Notice) {
	byPerson := sink.Kind(channel.Kind) == sink.Email
	carried := func(role string) bool {
		return slices.ContainsFunc(channel.Roles, func(typed string) bool { return strings.EqualFold(typed, role) })
	}
	tell := func(r approval.Request, topic sink.Topic) {
		if topic == "" || !r.PendingAt(news.Now) {
			return
		}
		standing := r.StandingAmong(news.People, news.Now)
		n := sink.Notice{
			Topic: topic, ID: r.ID, Title: r.Name(), Agent: r.Action.AgentID,
			URL: publicURL + "/requests/" + r.ID, ExpiresAt: r.ExpiresAt.In(time.UTC), For: addresses(standing.Deciders),
		}
		if topic == sink.TopicAssigned && r.AssignedTo != nil {
			n.For = addresses(those(standing.Deciders, func(p identity.Person) bool { return p.ID == r.AssignedTo.ID }))
		}
		if byPerson || slices.ContainsFunc(r.OpenRoles(), carried) {
			notices = append(notices, n)
		}
		if (byPerson || channel.Alerts) && len(standing.Short) > 0 {
			// An admin may not read an agent's request, but can grant the role that it lacks.
			n.Topic, n.URL = sink.TopicStranded, publicURL+"/admin/people"
			n.Roles, n.For = r.OpenRoles(), addresses(holders(news.People, identity.Admin))
			notices = append(notices, n)
		}
	}
	for _, r := range news.Changed {
		tell(r, topicOf(r, news.From, news.To))
	}
	for _, r := range news.Expiring {
		tell(r, sink.TopicExpiring)
	}
	for _, a := range news.Alerts {
		if id := strconv.FormatInt(a.ID, 10); channel.Alerts {
			notices = append(notices, alertNotice(id, a.Title, publicURL+"/compliance/alerts/"+id, news.People))
		}
	}
	for _, change := range news.Passkeys {
		if byPerson {
			notices = append(notices, passkeyNotice(change, publicURL))
		}
	}
	return notices
}

// passkeyNotice lets a person find out if someone else has changed their passkeys.
func passkeyNotice(news delivery.PasskeyNews, publicURL string) sink.Notice {
	what := "removed"
	if news.Begins() {
		what = "added"
	}
	return sink.Notice{
		Topic: sink.TopicPasskey, ID: strconv.FormatInt(news.Index, 10), URL: publicURL + "/passkeys", For: addresses([]identity.Person{news.Person}),
		Title: news.Passkey.Fingerprint() + " was " + what + ". If that was not you, tell an admin.",
	}
}

// topicOf picks one topic for all that happened to a request between two indexes. An
// assignment concerns one person, so it never displaces what concerns every decider.
func topicOf(r approval.Request, from, to int64) (topic sink.Topic) {
	for _, step := range r.History {
		if t := topicOfStep[step.What]; t != "" && step.Index >= from && step.Index < to && (topic == "" || t != sink.TopicAssigned) {
			topic = t
		}
	}
	return topic
}

func alertNotice(id, title, url string, people []identity.Person) sink.Notice {
	return sink.Notice{Topic: sink.TopicAlert, ID: id, Title: title, URL: url, For: addresses(holders(people, identity.Admin, identity.Compliance))}
}

// messagesOf gathers notices into one message, or for email into one for each person.
func messagesOf(notices []sink.Notice, channel delivery.Lease, publicURL string) (messages []sink.Message) {
	byRecipient := map[string][]sink.Notice{}
	for _, n := range notices {
		recipients := []string{""}
		if sink.Kind(channel.Kind) == sink.Email {
			recipients = n.For
		}
		for _, to := range recipients {
			byRecipient[to] = append(byRecipient[to], n)
		}
	}
	for _, to := range slices.Sorted(maps.Keys(byRecipient)) {
		messages = append(messages, sink.Message{To: to, Notices: byRecipient[to], Home: publicURL + "/"})
	}
	return messages
}

func those(people []identity.Person, wanted func(identity.Person) bool) (found []identity.Person) {
	for _, p := range people {
		if wanted(p) {
			found = append(found, p)
		}
	}
	return found
}

func holders(people []identity.Person, roles ...string) []identity.Person {
	return those(people, func(p identity.Person) bool { return slices.ContainsFunc(roles, p.Has) })
}

// addresses returns where the people get mail, as their identity provider last said.
func addresses(people []identity.Person) (all []string) {
	for _, p := range people {
		if p.Email != "" {
			all = append(all, identity.Handle(p.Email))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
