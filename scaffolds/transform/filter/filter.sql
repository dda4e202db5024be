-- Drops debugging entries.
SELECT *
FROM src
WHERE level IS DISTINCT FROM 'DEBUG'
