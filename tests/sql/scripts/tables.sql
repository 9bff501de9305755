-- Partitions, buckets, formats and nested columns, written and read back.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table emp (id int, name string, dept int, pay decimal(8,2), rate double, hired date, boss bigint) stored as orc;
insert into emp values
  (1, 'ann', 10, 1200.50, 1.5, '2019-03-01', null), (2, 'bob', 10, 800.00, 2.25, '2020-07-15', 1),
  (3, 'cy', 20, 950.25, null, '2020-07-15', 1), (4, 'di', 20, null, 0.5, '2021-01-31', 3),
  (5, 'ed', null, 400.00, 4.0, null, 3), (6, 'ann', 30, 1200.50, 1.5, '2018-12-24', 1),
  (7, null, null, 75.10, -2.0, '2022-02-28', 9);
insert into emp values (8, 'flo', 10, 800.00, 3.0, '2023-05-05', 2), (9, '', 50, 10.00, 0.0, '2023-05-05', 2);
create table dept (id int, title string, floor_no tinyint) stored as parquet;
insert into dept values (10, 'sales', 1), (20, 'ops', 2), (20, 'ops annex', 3), (40, 'legal', null), (null, 'limbo', 1);
create table nobody (id int, name string) stored as sequencefile;
set hive.exec.dynamic.partition.mode=nonstrict;
create table staff (id int, name string) partitioned by (y int, team string);
insert into table staff partition (y=2020, team='a/b') select id, name from emp where id < 3;
insert into table staff partition (y=2021, team) select id, name, concat('t', dept) from emp where dept > 10;
insert into table staff partition (y, team) select id, name, year(hired), 'new' from emp where id > 6;
select * from staff;
--> int | string | int | string
--> 1 | ann | 2020 | a/b
--> 2 | bob | 2020 | a/b
--> 3 | cy | 2021 | t20
--> 4 | di | 2021 | t20
--> 6 | ann | 2021 | t30
--> 9 | '' | 2021 | t50
--> 7 | NULL | 2022 | new
--> 8 | flo | 2023 | new
--> 9 | '' | 2023 | new
select team, count(*) from staff where y >= 2021 group by team;
--> string | bigint
--> new | 3
--> t20 | 2
--> t30 | 1
--> t50 | 1
insert overwrite table staff partition (y=2021, team) select 100, 'zed', 't20';
insert overwrite table staff partition (y=2022, team='new') select id, name from nobody;
insert overwrite table staff partition (y=2020, team='a/b') if not exists select 0, 'no';
select * from staff;
--> int | string | int | string
--> 1 | ann | 2020 | a/b
--> 2 | bob | 2020 | a/b
--> 100 | zed | 2021 | t20
--> 6 | ann | 2021 | t30
--> 9 | '' | 2021 | t50
--> 8 | flo | 2023 | new
--> 9 | '' | 2023 | new
create table copied stored as orc as select dept, sum(pay) total, count(*) from emp group by dept;
select * from copied;
--> int | decimal(18,2) | bigint
--> NULL | 475.10 | 2
--> 10 | 2800.50 | 3
--> 20 | 950.25 | 2
--> 30 | 1200.50 | 1
--> 50 | 10.00 | 1
insert overwrite table copied select * from copied where total > 1000;
select * from copied;
--> int | decimal(18,2) | bigint
--> 10 | 2800.50 | 3
--> 30 | 1200.50 | 1
create table loose (n int, s string, d decimal(4,1), b boolean) row format delimited fields terminated by '|' null defined as 'none';
set colstore.insert.strict=false;
insert into loose select rate, id, pay, id > 2 from emp where id < 5;
set colstore.insert.strict=true;
insert into loose (s, n) values ('only', 7);
with picked as (select 8 as n) insert into loose select n, null, null, null from picked;
select * from loose;
--> int | string | decimal(4,1) | boolean
--> 1 | 1 | NULL | false
--> 2 | 2 | 800.0 | false
--> NULL | 3 | 950.3 | true
--> 0 | 4 | NULL | true
--> 8 | NULL | NULL | NULL
--> 7 | only | NULL | NULL
create table four (id int, dept int) clustered by (dept) sorted by (dept) into 4 buckets stored as orc;
create table two (id int, title string) clustered by (id) into 2 buckets skewed by (id) on (20) stored as orc;
insert into four select id, dept from emp;
insert into two select id, title from dept;
select f.id, t.title from four f join two t on f.dept = t.id;
--> int | string
--> 1 | sales
--> 2 | sales
--> 8 | sales
--> 3 | ops
--> 3 | ops annex
--> 4 | ops
--> 4 | ops annex
select f.id, t.title from four f left join two t on f.dept = t.id;
--> int | string
--> 5 | NULL
--> 7 | NULL
--> 1 | sales
--> 2 | sales
--> 8 | sales
--> 3 | ops
--> 3 | ops annex
--> 4 | ops
--> 4 | ops annex
--> 6 | NULL
--> 9 | NULL
select dept, count(*), count(distinct id) from four group by dept;
--> int | bigint | bigint
--> NULL | 2 | 2
--> 10 | 3 | 3
--> 20 | 2 | 2
--> 30 | 1 | 1
--> 50 | 1 | 1
select id from four where dept = 20;
--> int
--> 4
--> 3
create table nested stored as orc as select id, array(id, dept) xs, map('k', name) m, named_struct('n', name, 'd', dept) s from emp where id in (1, 3, 5);
select * from nested;
--> int | array<int> | map<string,string> | struct<n:string,d:int>
--> 1 | [1,10] | {"k":"ann"} | {"n":"ann","d":10}
--> 3 | [3,20] | {"k":"cy"} | {"n":"cy","d":20}
--> 5 | [5,null] | {"k":"ed"} | {"n":"ed","d":null}
select xs[1], m['k'], s.n, nested.s.d from nested where s.d > 10 or xs[0] = 5;
--> int | string | string | int
--> 20 | cy | cy | 20
--> NULL | ed | ed | NULL
select n.xs, n.s, d.title from nested n left join dept d on n.s.d = d.id;
--> array<int> | struct<n:string,d:int> | string
--> [5,null] | {"n":"ed","d":null} | NULL
--> [1,10] | {"n":"ann","d":10} | sales
--> [3,20] | {"n":"cy","d":20} | ops annex
--> [3,20] | {"n":"cy","d":20} | ops
select s.d, count(*) from nested group by s.d;
--> int | bigint
--> NULL | 1
--> 10 | 1
--> 20 | 1
