-- Adds the team that owns each entry's service.
SELECT
  *,
  CASE service
    WHEN 'shop' THEN 'storefront'
    WHEN 'billing' THEN 'payments'
    ELSE 'unknown'
  END AS team
FROM src
