-- Databases, views, several inserts, samples, distribution and ALTER TABLE.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
set hive.exec.dynamic.partition.mode=nonstrict;
drop table never_made;
create database shop;
use shop;
create table sale (id int, item string, price int);
insert into sale values (1, 'tea', 3), (2, 'jam', 4), (3, 'tea', 5), (4, 'rye', null), (5, null, 2), (6, 'jam', 4);
create table total (item string, n bigint, spent bigint) stored as orc;
create table kept (id int) partitioned by (kind string) stored as parquet;
from sale s
insert overwrite table total select item, count(*), sum(price) where id > 1 group by item
insert overwrite table kept partition (kind='dear') select id where price > 3
insert into table kept partition (kind='free') select s.id where price is null;
select * from total;
--> string | bigint | bigint
--> NULL | 1 | 2
--> jam | 2 | 8
--> rye | 1 | NULL
--> tea | 1 | 5
select * from shop.kept;
--> int | string
--> 2 | dear
--> 3 | dear
--> 6 | dear
--> 4 | free
from (select a.id, a.price, t.n from sale a left join total t on a.item = t.item) j
insert overwrite table sale select id * 10, 'x', price where n = 2
insert overwrite table total select 'all', count(distinct n), sum(price);
select * from sale union all select null, item, cast(n + spent as int) from total;
--> int | string | int
--> NULL | all | 20
--> 20 | x | 4
--> 60 | x | 4
use default;
create view dear (number) as select id from shop.kept where kind = 'dear';
create temporary table picked as select number + 1 n from dear;
select d.number, p.n from dear d full join picked p on d.number = p.n;
--> int | int
--> 2 | NULL
--> 3 | 3
--> NULL | 4
--> 6 | NULL
--> NULL | 7
create table word (w string, n int) clustered by (w) into 4 buckets;
insert into word values ('a', 1), ('b', 2), ('c', 3), ('d', 4), ('ee', 5), ('zebra', 6), (null, 7);
select * from word tablesample (bucket 2 out of 4);
--> string | int
--> a | 1
select s.n from word tablesample (bucket 1 out of 2) s;
--> int
--> 7
--> 5
--> 4
--> 6
--> 2
select n from word tablesample (bucket 3 out of 3 on n + 1, w);
--> int
--> 7
--> 6
--> 2
select count(*) from word tablesample (100 percent);
--> bigint
--> 7
select n from (select n from word sort by n desc limit 3) s;
--> int
--> 7
--> 6
--> 5
select w, n from word distribute by w sort by n;
--> string | int
--> a | 1
--> b | 2
--> c | 3
--> d | 4
--> ee | 5
--> zebra | 6
--> NULL | 7
select count(*), sum(n) from (select n from word cluster by n) s;
--> bigint | bigint
--> 7 | 28
select n from word limit 0;
--> int
create table log (id int, note string) partitioned by (d string, h int);
insert into log partition (d, h) values (1, 'a', '01', 1), (2, 'b', '01', 2), (3, 'c', '02', 1), (4, 'd', '03', 1);
alter table log add columns (extra double) cascade;
alter table log change note remark string cascade;
alter table log change id id bigint cascade;
alter table log partition (d='02', h=1) rename to partition (d='04', h=9);
alter table log drop partition (d < '02', h = 2);
alter table log add partition (d='05', h=0);
alter table log set fileformat orc;
insert into log partition (d='06', h=6) values (6, 'f', 0.5);
truncate table log partition (d='03');
alter table log rename to journal;
select id, remark, extra, d, h from journal;
--> bigint | string | double | string | int
--> 1 | a | NULL | 01 | 1
--> 3 | c | NULL | 04 | 9
--> 6 | f | 0.5 | 06 | 6
show partitions journal;
--> string
--> d=01/h=1
--> d=03/h=1
--> d=04/h=9
--> d=05/h=0
--> d=06/h=6
show partitions journal partition (h=1);
--> string
--> d=03/h=1
--> d=01/h=1
drop database shop cascade;
show databases;
--> string
--> default
