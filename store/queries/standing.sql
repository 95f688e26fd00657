-- name: SetStanding :exec
UPDATE requests SET standing_until = $2 WHERE id = $1;
