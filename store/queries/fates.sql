-- name: CallsAt :many
SELECT idx, coalesce(decision, 'REQUIRE_APPROVAL')::text AS decision, coalesce(hook_type, '')::text AS hook,
       coalesce(request_id, '')::text AS request_id, coalesce(session_id, '')::text AS session_id, (SELECT db_now())::timestamptz AS now
FROM entries WHERE idx = ANY (@idxs::bigint[]) AND source_type = 'gate' AND kind IN ('audit', 'claim') ORDER BY idx;

-- name: UnpermittedAfter :many
SELECT body FROM entries WHERE kind = 'unpermitted' AND idx > @after::bigint AND session_id IN (SELECT unnest(@sessions::text[]));

-- name: MarksAt :many
SELECT idx, marks::text[] AS marks FROM entries WHERE idx = ANY (@idxs::bigint[]) AND marks IS NOT NULL;

-- name: SmallBodiesAt :many
SELECT idx, body FROM entries WHERE idx = ANY (@idxs::bigint[]) AND octet_length(body) <= 8192;
