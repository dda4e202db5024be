-- Gives each entry the shape that its destination expects.
SELECT id, level || ' ' || service || ': ' || message AS line
FROM src
