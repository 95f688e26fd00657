package trace

import (
	"cmp"
	"context"
	"strconv"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/policies"
)

// justify traces root's level back to where it began, and says on what grounds it was given there.
func (s *Store) justify(ctx context.Context, root *lineage.Node, limit int) (lineage.Trace, error) {
	if root.Kind == lineage.Call && root.Status == "" {
		return lineage.Trace{}, fault.Invalid("invalid_filter",
			"Entry %d has no lineage, so it has no level to explain. Give that of a response, an output or a delegation.", root.Index).At("/index")
	}
	t, err := lineage.Explain(s.reader(ctx), limit, root)
	if err != nil || root.Level == nil {
		return t, err
	}
	origin := t.Origin()
	record, err := s.writer.RecordAt(ctx, origin.Index)
	if err != nil {
		return t, err
	}
	// No input explains an output's level when the session's taint came from elsewhere:
	// a read that it did not name, or a call whose response was never reported.
	if index := numberIn[int64](record, "classification", "raised_at_index"); index > 0 && !origin.Imported {
		cause, err := s.causeOfTaint(ctx, index)
		if err != nil {
			return t, err
		}
		t.Nodes, t.Edges = append(t.Nodes, cause), append(t.Edges, lineage.Edge{From: cause.ID, To: origin.ID, Inferred: true})
		if record, err = s.writer.RecordAt(ctx, cause.Index); err != nil {
			return t, err
		}
		origin = cause
	}
	j := justification(origin, record)
	if j.Level, t.Justification = *root.Level, &j; j.PolicyVersion == 0 {
		return t, nil
	}
	version, err := s.policies.PolicyVersion(ctx, j.PolicyVersion)
	if err != nil {
		return t, err
	}
	j.PublishedBy, j.PublishedAt = version.Author, canon.At(version.PublishedAt)
	if origin.Kind == lineage.Call {
		nameSourceRule(&j, version, origin.Name)
	}
	return t, nil
}

// nameSourceRule adds the line of policy that gave a tool its level, which the record of a call does not hold.
func nameSourceRule(j *lineage.Justification, version policies.PolicyVersion, tool string) {
	rules, err := policy.Compile([]byte(version.Source))
	if err != nil {
		return // the built-in rule is still a true answer
	}
	if class := rules.Classify(tool, audit.Public); class.Level == j.Level {
		j.Rule, j.Reason = class.Rule, class.Reason+" "+j.Reason
	}
}

// causeOfTaint returns the read, or else the call, of the entry that raised a session's taint.
func (s *Store) causeOfTaint(ctx context.Context, index int64) (*lineage.Node, error) {
	call, row, err := s.entryNode(ctx, index)
	if err != nil || row.LineageID == "" {
		return call, err
	}
	nodes, err := s.nodesByID(ctx, row.LineageID)
	if err != nil || nodes[0].Kind != lineage.Read {
		return call, err
	}
	nodes[0].Level = &nodes[0].OwnLevel
	return nodes[0], nil
}

// justification reads the grounds in the record of the node at which a level began.
func justification(origin *lineage.Node, record []byte) lineage.Justification {
	class := canon.Member(record, "classification")
	j := lineage.Justification{RaisedBy: origin.ID, Reason: canon.Text(canon.Member(class, "reason"))}
	switch {
	case record == nil:
		j.Reason = "The record that gave the reason has expired."
	case origin.Imported:
		j.Rule, j.Reason = "imported", cmp.Or(j.Reason, "The system that sent it gave no reason.") // no policy of ours had a say
	case origin.Kind == lineage.Call:
		j.Rule, j.Reason = policy.RuleTaintEscalation, "A call raises its session's taint as soon as it is allowed or claimed."
		j.PolicyVersion = max(numberIn[int32](record, "metadata", "policy_version"), numberIn[int32](record, "policy_version"))
	default:
		j.Rule, j.PolicyVersion = canon.Text(canon.Member(class, "rule")), numberIn[int32](class, "policy_version")
	}
	return j
}

// numberIn returns the whole number that names lead to in one of our own records, or 0.
func numberIn[N int32 | int64](record []byte, names ...string) N {
	n, _ := strconv.ParseInt(string(canon.Member(record, names...)), 10, 64)
	return N(n)
}
