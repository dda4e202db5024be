-- Hides who an entry is about.
SELECT * EXCLUDE (ip) REPLACE (regexp_replace(email, '^[^@]*', 'hidden') AS email)
FROM src
