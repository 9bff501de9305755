-- The tables of a small shop's warehouse. Run this once.
SET mapreduce.job.queuename=etl;

CREATE DATABASE IF NOT EXISTS ods COMMENT 'Raw files, as they arrive';
CREATE DATABASE IF NOT EXISTS dw;

-- One JSON object a line. The collector delivers some events twice, and cuts some lines short.
CREATE EXTERNAL TABLE IF NOT EXISTS ods.events (line string)
PARTITIONED BY (dt string)
TBLPROPERTIES ('owner'='web');

-- Each day's dump of the customers that changed.
CREATE EXTERNAL TABLE IF NOT EXISTS ods.customers (id int, name string, city string, changed timestamp)
PARTITIONED BY (dt string)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
TBLPROPERTIES ('skip.header.line.count'='1');

USE dw;

CREATE TABLE IF NOT EXISTS orders (event string, customer int, placed timestamp, amount decimal(9,2))
PARTITIONED BY (dt string) STORED AS ORC;

CREATE TABLE IF NOT EXISTS order_tags (tag string, orders bigint)
PARTITIONED BY (dt string) STORED AS ORC;

CREATE TABLE IF NOT EXISTS rejects (line string) PARTITIONED BY (dt string);

-- A slowly changing dimension of type 2: a row holds from valid_from until before valid_to.
CREATE TABLE IF NOT EXISTS customers (id int, name string, city string, valid_from string, valid_to string)
STORED AS PARQUET;

CREATE VIEW IF NOT EXISTS revenue AS
SELECT o.dt, coalesce(c.city, 'unknown') AS city, count(*) AS orders, sum(o.amount) AS amount
FROM orders o
LEFT JOIN customers c ON c.id = o.customer AND c.valid_from <= o.dt AND o.dt < c.valid_to
GROUP BY o.dt, coalesce(c.city, 'unknown');
