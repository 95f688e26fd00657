-- name: TakeLease :execrows
INSERT INTO leases AS l (name, holder, ends_at) VALUES (@name, @holder, db_now() + make_interval(secs => @seconds::float8))
ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, ends_at = excluded.ends_at WHERE l.ends_at <= db_now();

-- name: RenewLease :execrows
UPDATE leases SET ends_at = db_now() + make_interval(secs => @seconds::float8) WHERE name = @name AND holder = @holder;

-- name: ReleaseLease :exec
DELETE FROM leases WHERE name = @name AND holder = @holder;
