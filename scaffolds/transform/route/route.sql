-- Sets the field that the sinks choose by. An entry with no route is a dead letter.
SELECT
  *,
  CASE service
    WHEN 'shop' THEN 'apps'
    WHEN 'billing' THEN 'finance'
    ELSE error('no route for ' || service)
  END AS route
FROM src
