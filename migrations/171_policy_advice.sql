-- +goose Up

-- How often the standing approval that a request gave has been used. Null if it gave none.
ALTER TABLE requests ADD standing_used integer;
CREATE INDEX requests_that_stood ON requests (decided_at) WHERE standing_used IS NOT NULL;

-- Holds a row from an upgrade until a server has compared the policy in force with what it used to mean.
CREATE TABLE policy_upgrade_due (due boolean PRIMARY KEY);
INSERT INTO policy_upgrade_due SELECT true WHERE EXISTS (SELECT FROM policies);

INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by, mandatory)
SELECT 'The upgrade changed what policy rules mean',
       'kind == "change" && has(record.change) && record.change == "policy_meaning_changed"', 1, 1, '{}', false
FROM policy_upgrade_due ON CONFLICT DO NOTHING;
