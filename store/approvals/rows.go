package approvals

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// row is a request, with those of its columns that take work to derive.
type row struct {
	*approval.Request
	state                  []byte
	session, subject, seal keyring.Tag
	dueAt                  time.Time
}

func (s *Store) rowOf(tx *writer.Tx, r approval.Request) row {
	a := r.Action
	saved := row{Request: &r, state: tx.Encode(&r), session: s.sessions.Key(a.AgentID, a.SessionID), subject: s.SubjectKey(a)}
	if r.Status == approval.Pending {
		saved.dueAt = r.DueAt()
	}
	saved.seal = tx.Seal(sealed, r.ID, saved.state, r.Status, r.Decision, r.Revoked, r.AppealOf != "", a.Key, saved.subject,
		r.ExpiresAt.Time, database.TimeOrNull(saved.dueAt), database.TimeOrNull(r.ClaimBy.Time), database.TimeOrNull(r.ClaimedAt.Time))
	return saved
}

// column is a column of requests, and its values in some rows.
type column struct {
	name, sentAs, cast string
	values             func([]row) any
}

func columnOf[V any](name, sentAs string, value func(*row) V) column {
	return column{name, sentAs, "", func(rows []row) any { return database.ColumnOf(rows, value) }}
}

// listOf sends each list as its text, since an array cannot hold arrays of several lengths.
func listOf(name string, value func(*row) []string) column {
	c := columnOf(name, "text", func(r *row) string { return database.ArrayText(value(r)) })
	c.cast = "::text[]"
	return c
}

// timeOf relies on the writer, which sends the zero time as NULL.
func timeOf(name string, value func(*row) time.Time) column {
	return columnOf(name, "timestamptz", value)
}

var (
	idColumn = columnOf("id", "text", func(r *row) string { return r.ID })
	// fixedColumns are set when a request opens.
	fixedColumns = []column{
		columnOf("idx", "bigint", func(r *row) int64 { return r.Index }),
		columnOf("kind", "text", func(r *row) string { return index.KindOfRequest(r.Request) }),
		columnOf("agent_id", "text", func(r *row) string { return r.Action.AgentID }),
		columnOf("session_id", "text", func(r *row) string { return r.Action.SessionID }),
		columnOf("session_key", "uuid", func(r *row) keyring.Tag { return r.session }),
		columnOf("action_key", "uuid", func(r *row) keyring.Tag { return r.Action.Key }),
		columnOf("tool", "text", func(r *row) string { return ledger.Column(r.Name()) }),
		timeOf("requested_at", func(r *row) time.Time { return r.RequestedAt.Time }),
	}
	changingColumns = []column{
		listOf("rules", func(r *row) []string { return r.Rules() }),
		columnOf("status", "text", func(r *row) string { return r.Status }),
		columnOf("decision", "text", func(r *row) string { return r.Decision }),
		listOf("open_roles", func(r *row) []string { return r.OpenRoles() }),
		listOf("makers", func(r *row) []string { return r.Makers }),
		listOf("reviewers", func(r *row) []string { return r.Reviewers() }),
		listOf("barred", func(r *row) []string { return r.Finished() }),
		listOf("terms", func(r *row) []string { return index.TermsOfRequest(r.Request) }),
		columnOf("assigned_to", "text", func(r *row) string { return index.AssigneeOf(r.Request) }),
		columnOf("overridden", "boolean", func(r *row) bool { return r.Overridden() }),
		columnOf("revoked", "boolean", func(r *row) bool { return r.Revoked }),
		columnOf("appeal", "boolean", func(r *row) bool { return r.AppealOf != "" }),
		timeOf("expires_at", func(r *row) time.Time { return r.ExpiresAt.Time }),
		timeOf("due_at", func(r *row) time.Time { return r.dueAt }),
		timeOf("decided_at", func(r *row) time.Time { return r.DecidedAt.Time }),
		timeOf("claim_by", func(r *row) time.Time { return r.ClaimBy.Time }),
		timeOf("claimed_at", func(r *row) time.Time { return r.ClaimedAt.Time }),
		columnOf("state", "bytea", func(r *row) []byte { return r.state }),
		columnOf("subject_key", "uuid", func(r *row) keyring.Tag { return r.subject }),
		columnOf("seal", "uuid", func(r *row) keyring.Tag { return r.seal }),
	}

	insertRows = statementOn(`INSERT INTO requests (%s, number)
		SELECT %s, (SELECT coalesce(max(number), -1) FROM requests) + place FROM %s`, slices.Concat(fixedColumns, changingColumns))
	updateRows = statementOn(`UPDATE requests SET (%s) = (%s) FROM %s WHERE requests.id = sent.id`, changingColumns)
)

// statement writes any number of rows. Starting one on this table costs as much as a row does.
type statement struct {
	sql     string
	columns []column
}

// statementOn fills a format with the names of the id and the columns, their values, and where those come from.
func statementOn(format string, columns []column) statement {
	columns = append([]column{idColumn}, columns...)
	var names, values, arrays []string
	for i, c := range columns {
		names, values = append(names, c.name), append(values, "sent."+c.name+c.cast)
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, c.sentAs))
	}
	list := strings.Join(names, ", ")
	source := "unnest(" + strings.Join(arrays, ", ") + ") WITH ORDINALITY sent (" + list + ", place)"
	return statement{fmt.Sprintf(format, list, strings.Join(values, ", "), source), columns}
}

func (s statement) queue(tx *writer.Tx, rows []row) {
	if len(rows) > 0 {
		tx.Queue(s.sql, database.ColumnOf(s.columns, func(c *column) any { return c.values(rows) })...)
	}
}
