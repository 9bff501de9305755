-- Projection, ordering, limits, unions and nested queries.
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
select * from emp where pay > 900;
--> int | string | int | decimal(8,2) | double | date | bigint
--> 1 | ann | 10 | 1200.50 | 1.5 | 2019-03-01 | NULL
--> 3 | cy | 20 | 950.25 | NULL | 2020-07-15 | 1
--> 6 | ann | 30 | 1200.50 | 1.5 | 2018-12-24 | 1
select e.*, 1 as one from emp e where e.name is null or e.dept is null;
--> int | string | int | decimal(8,2) | double | date | bigint | int
--> 5 | ed | NULL | 400.00 | 4.0 | NULL | 3 | 1
--> 7 | NULL | NULL | 75.10 | -2.0 | 2022-02-28 | 9 | 1
select ID, Name from EMP where hired between '2020-01-01' and '2021-12-31';
--> int | string
--> 2 | bob
--> 3 | cy
--> 4 | di
select 1 + 1, 'x';
--> int | string
--> 2 | x
select id from emp where false;
--> int
select id, dept from emp order by dept, id;
--> int | int
--> 5 | NULL
--> 7 | NULL
--> 1 | 10
--> 2 | 10
--> 8 | 10
--> 3 | 20
--> 4 | 20
--> 6 | 30
--> 9 | 50
select id, dept from emp order by dept desc, id;
--> int | int
--> 9 | 50
--> 6 | 30
--> 3 | 20
--> 4 | 20
--> 1 | 10
--> 2 | 10
--> 8 | 10
--> 5 | NULL
--> 7 | NULL
select id, dept from emp order by dept nulls last, id desc;
--> int | int
--> 8 | 10
--> 2 | 10
--> 1 | 10
--> 4 | 20
--> 3 | 20
--> 6 | 30
--> 9 | 50
--> 7 | NULL
--> 5 | NULL
select id, dept from emp order by dept desc nulls first, id limit 4;
--> int | int
--> 5 | NULL
--> 7 | NULL
--> 9 | 50
--> 6 | 30
select id, -id as pay from emp order by pay limit 2;
--> int | int
--> 9 | -9
--> 8 | -8
select name, id from emp order by 2 desc limit 3;
--> string | int
--> '' | 9
--> flo | 8
--> NULL | 7
select id from emp order by id limit 2, 3;
--> int
--> 3
--> 4
--> 5
select id from emp limit 0;
--> int
select distinct dept from emp;
--> int
--> NULL
--> 10
--> 20
--> 30
--> 50
select distinct name, pay from emp order by name desc;
--> string | decimal(8,2)
--> flo | 800.00
--> ed | 400.00
--> di | NULL
--> cy | 950.25
--> bob | 800.00
--> ann | 1200.50
--> '' | 10.00
--> NULL | 75.10
select distinct * from (select dept, hired from emp where id > 1) t;
--> int | date
--> NULL | NULL
--> NULL | 2022-02-28
--> 10 | 2020-07-15
--> 10 | 2023-05-05
--> 20 | 2020-07-15
--> 20 | 2021-01-31
--> 30 | 2018-12-24
--> 50 | 2023-05-05
select id from (select id from emp order by id limit 4) t where id > 2;
--> int
--> 3
--> 4
select a, b from (select id a, id b, name from emp) t where a = 3;
--> int | int
--> 3 | 3
select x * 2 from (select x + 1 as x from (select id * 10 as x from emp) a) b where x > 70;
--> int
--> 142
--> 162
--> 182
select id, name from emp where id < 3 union all select id, title from dept union all select id, name from nobody;
--> int | string
--> 1 | ann
--> 2 | bob
--> 10 | sales
--> 20 | ops
--> 20 | ops annex
--> 40 | legal
--> NULL | limbo
select dept from emp union select id from dept;
--> int
--> NULL
--> 10
--> 20
--> 30
--> 40
--> 50
select id as n from emp where id < 3 union all select boss from emp where id > 7 order by n desc limit 3;
--> bigint
--> 2
--> 2
--> 2
select k, count(*) from (select dept k from emp union all select id k from dept) u where k >= 20 group by k;
--> int | bigint
--> 20 | 4
--> 30 | 1
--> 40 | 1
--> 50 | 1
select count(*) from (select name from emp union all select title from dept) u;
--> bigint
--> 14
with rich as (select * from emp where pay > 900), names as (select name from rich) select * from names;
--> string
--> ann
--> cy
--> ann
with d as (select dept, count(*) n from emp group by dept) select a.dept, b.dept from d a join d b on a.n = b.n where a.dept < b.dept;
--> int | int
--> 30 | 50
with emp as (select 5 as id) select id from emp;
--> int
--> 5
