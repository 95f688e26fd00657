-- name: SetStanding :exec
UPDATE requests SET standing_until = $2 WHERE id = $1;

-- name: StandingInSession :many
SELECT state FROM requests WHERE standing_until > (SELECT db_now()) AND session_key = $1 ORDER BY idx;

-- name: StandingRequests :many
SELECT state FROM requests WHERE standing_until > (SELECT db_now()) ORDER BY idx DESC;
