-- +goose Up

-- The requests whose escalation a repeat of the action may have to keep.
CREATE INDEX requests_escalated ON requests (subject_key, idx) WHERE 'passed_up' = ANY (terms);
