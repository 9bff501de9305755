-- Macros, lists of values, zone names, INPUT__FILE__NAME and EXCHANGE PARTITION.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table sale (id int, item string, price decimal(7,2));
insert into sale values (1, 'tea', 3.5), (2, 'jam', 0), (3, null, null), (4, 'tea', 10);
create temporary macro safe_div(a double, b double) if(b = 0, null, a / b);
create temporary macro Label(ID string, n int) concat(upper(id), '-', n);
create temporary macro nothing() 42;
create temporary macro half(x double) safe_div(x, 2);
create temporary macro same(x int) x;
create temporary macro first_of(a array<string>) a[0];
select id, safe_div(id, price), label(item, id), nothing(), half(id) from sale;
--> int | double | string | int | double
--> 1 | 0.2857142857142857 | TEA-1 | 42 | 0.5
--> 2 | NULL | JAM-2 | 42 | 1.0
--> 3 | NULL | NULL | 42 | 1.5
--> 4 | 0.4 | TEA-4 | 42 | 2.0
select label(item, 1), safe_div(sum(price), count(*)) from sale group by label(item, 1);
--> string | double
--> NULL | NULL
--> JAM-1 | 0.0
--> TEA-1 | 6.75
select same('12'), same(3.9), same(null), same(5L);
--> int | int | int | int
--> 12 | 3 | NULL | 5
select first_of(split(item, 'e')) from sale where half(id) > 0.5;
--> string
--> jam
--> NULL
--> t
create temporary macro safe_div(a double, b double) a - b;
select half(8), safe_div(1, 2);
--> double | double
--> 4.0 | -1.0
drop temporary macro safe_div;
drop temporary macro if exists safe_div;
select half(8);
--> double
--> 4.0
select id, (id, item) in ((3, cast(null as string)), (1, 'tea')) from sale;
--> int | boolean
--> 1 | true
--> 2 | false
--> 3 | true
--> 4 | false
select id from sale where (id, item) not in ((3, 'x'), (1, 'tea'));
--> int
--> 2
--> 3
--> 4
select id from sale where (id, item) in ((3, cast(null as string)), (1, 'tea'));
--> int
--> 1
--> 3
select a.id from sale a join sale b on (a.id, a.item) = (b.id, b.item);
--> int
--> 1
--> 2
--> 3
--> 4
select z, unix_timestamp(concat('2024-05-01 10:00 ', z), 'yyyy-MM-dd HH:mm z') from (select explode(split('PST PDT MST MDT EST EDT CET CEST JST pdt UTC', ' ')) z) t;
--> string | bigint
--> PST | 1714586400
--> PDT | 1714582800
--> MST | 1714582800
--> MDT | 1714579200
--> EST | 1714575600
--> EDT | 1714572000
--> CET | 1714554000
--> CEST | 1714550400
--> JST | 1714525200
--> pdt | 1714582800
--> UTC | 1714557600
create table live (id int) partitioned by (day string, hr int) stored as orc;
create table staged like live;
insert into staged partition (day='d1', hr=1) values (1), (2);
insert into staged partition (day='d1', hr=2) values (3);
insert into staged partition (day='d2', hr=1) values (4);
insert into staged partition (day='d3', hr=1) values (5);
select regexp_extract(input__file__name, '(staged/.*)/', 1), count(*) from staged group by regexp_extract(input__file__name, '(staged/.*)/', 1);
--> string | bigint
--> staged/day=d1/hr=1 | 2
--> staged/day=d1/hr=2 | 1
--> staged/day=d2/hr=1 | 1
--> staged/day=d3/hr=1 | 1
select substr(s.INPUT__FILE__NAME, 1, 6), * from staged s where id = 4;
--> string | int | string | int
--> file:/ | 4 | d2 | 1
select id from staged where INPUT__FILE__NAME like '%/hr=2/%';
--> int
--> 3
select count(distinct a.input__file__name) from staged a join sale b on a.id = b.id;
--> bigint
--> 3
select * from sale where input__file__name like '%/sale/%' and id < 3;
--> int | string | decimal(7,2)
--> 1 | tea | 3.50
--> 2 | jam | 0.00
alter table live exchange partition (day='d2', hr=1) with table staged;
alter table live exchange partition (day='d1') with table staged;
alter table live touch partition (day='d2', hr=1);
select * from live;
--> int | string | int
--> 1 | d1 | 1
--> 2 | d1 | 1
--> 3 | d1 | 2
--> 4 | d2 | 1
select * from staged;
--> int | string | int
--> 5 | d3 | 1
show partitions staged;
--> string
--> day=d3/hr=1
create database shop;
alter database shop set dbproperties ('owner'='bi');
