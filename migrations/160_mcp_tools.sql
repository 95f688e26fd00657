-- +goose Up

-- Each definition that an MCP server has given of a tool. One that was seen before is no change,
-- so machines that run two versions of a server raise one alert between them.
CREATE TABLE mcp_tools (
    agent_id   text NOT NULL,
    server     text NOT NULL,
    digest     bytea NOT NULL, -- of the tool's name and definition
    tool       text NOT NULL,
    definition text NOT NULL,  -- masked, and cut short
    seen       bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (agent_id, server, digest)
);
CREATE INDEX mcp_tools_latest ON mcp_tools (agent_id, server, tool, seen);

INSERT INTO alert_rules (name, condition, threshold, window_seconds, group_by) VALUES (
    'An MCP tool has changed',
    'kind == "change" && has(record.change) && record.change == "mcp_tool_changed"',
    1, 300, '{agent}'
) ON CONFLICT DO NOTHING;
