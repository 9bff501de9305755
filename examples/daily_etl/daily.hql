-- Loads one day, with --hivevar raw=<absolute path> --hivevar day=2024-03-01.
-- The latest day may be run again, and gives the same tables.
SET mapreduce.job.queuename=etl;
SET hive.merge.mapredfiles=true;
USE dw;

ALTER TABLE ods.events ADD IF NOT EXISTS PARTITION (dt='${day}') LOCATION '${raw}/events/${day}';
ALTER TABLE ods.customers ADD IF NOT EXISTS PARTITION (dt='${day}') LOCATION '${raw}/customers/${day}';

DROP TABLE IF EXISTS parsed;
CREATE TEMPORARY TABLE parsed AS
SELECT line, j.*, get_json_object(line, '$.order.amount') AS amount,
       row_number() OVER (PARTITION BY j.event ORDER BY cast(j.ts AS bigint) DESC) AS recency
FROM ods.events
LATERAL VIEW json_tuple(line, 'id', 'type', 'customer', 'ts', 'tags') j AS event, kind, customer, ts, tags
WHERE dt = '${day}';

-- Of an event's deliveries, the last one counts.
FROM parsed
INSERT OVERWRITE TABLE orders PARTITION (dt='${day}')
SELECT event, cast(customer AS int), cast(from_unixtime(cast(ts AS bigint)) AS timestamp),
       cast(amount AS decimal(9,2))
WHERE event IS NOT NULL AND kind = 'order' AND recency = 1
INSERT OVERWRITE TABLE rejects PARTITION (dt='${day}')
SELECT line WHERE event IS NULL;

INSERT OVERWRITE TABLE order_tags PARTITION (dt='${day}')
SELECT tag, count(*)
FROM parsed LATERAL VIEW explode(split(tags, ',')) t AS tag
WHERE kind = 'order' AND recency = 1
GROUP BY tag;

-- A version begins where a customer differs from the one before, and ends where the next begins.
WITH versions AS (
  SELECT id, name, city, valid_from FROM customers WHERE valid_from < '${day}'
  UNION ALL
  SELECT id, name, city, dt AS valid_from
  FROM (
    SELECT *, row_number() OVER (PARTITION BY id ORDER BY changed DESC) AS recency
    FROM ods.customers WHERE dt = '${day}'
  ) today
  WHERE recency = 1
), compared AS (
  SELECT *, lag(name) OVER w AS old_name, lag(city) OVER w AS old_city
  FROM versions
  WINDOW w AS (PARTITION BY id ORDER BY valid_from)
)
INSERT OVERWRITE TABLE customers
SELECT id, name, city, valid_from,
       coalesce(lead(valid_from) OVER (PARTITION BY id ORDER BY valid_from), '9999-12-31')
FROM compared
WHERE NOT (name <=> old_name AND city <=> old_city);

ANALYZE TABLE orders PARTITION (dt='${day}') COMPUTE STATISTICS;
