-- name: KnownToolDigests :many
SELECT digest FROM mcp_tools WHERE agent_id = @agent_id AND server = @server AND digest = ANY (@digests::bytea[]);

-- name: CountToolDefinitions :one
SELECT count(*) FROM mcp_tools WHERE agent_id = $1;

-- name: LatestToolDefinitions :many
SELECT DISTINCT ON (tool) tool, definition FROM mcp_tools
WHERE agent_id = @agent_id AND server = @server AND tool = ANY (@tools::text[])
ORDER BY tool, seen DESC;

-- name: AddToolDefinitions :exec
INSERT INTO mcp_tools (agent_id, server, digest, tool, definition)
SELECT @agent_id, @server, unnest(@digests::bytea[]), unnest(@tools::text[]), unnest(@definitions::text[]);

-- name: ForgetOldToolDefinitions :exec
-- Never a tool's latest, without which its next change would pass for a new tool.
DELETE FROM mcp_tools t WHERE t.agent_id = $1 AND EXISTS (
    SELECT FROM mcp_tools newer
    WHERE (newer.agent_id, newer.server, newer.tool) = (t.agent_id, t.server, t.tool) AND newer.seen > t.seen
);
