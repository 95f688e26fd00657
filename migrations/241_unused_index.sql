-- +goose Up

-- Lineage is found through lineage_nodes and the search index.
DROP INDEX entries_by_lineage;
