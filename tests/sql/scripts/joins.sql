-- Every kind of join, with conditions in ON and in WHERE.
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
select e.id, d.title from emp e join dept d on e.dept = d.id;
--> int | string
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
select e.id, d.title from emp e left join dept d on e.dept = d.id;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e right outer join dept d on e.dept = d.id;
--> int | string
--> NULL | limbo
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
--> NULL | legal
select e.id, d.title from emp e full outer join dept d on e.dept = d.id;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> NULL | limbo
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
--> 6 | NULL
--> NULL | legal
--> 9 | NULL
select d.title, e.id from dept d left join emp e on e.dept = d.id;
--> string | int
--> limbo | NULL
--> sales | 8
--> sales | 2
--> sales | 1
--> ops annex | 4
--> ops annex | 3
--> ops | 4
--> ops | 3
--> legal | NULL
select e.id from emp e left semi join dept d on e.dept = d.id;
--> int
--> 8
--> 2
--> 1
--> 4
--> 3
select e.id from emp e left semi join dept d on e.dept = d.id and d.floor_no > 1 and e.id > 3;
--> int
--> 4
select count(*), sum(e.id * d.floor_no) from emp e cross join dept d;
--> bigint | bigint
--> 45 | 315
select e.id, d.title from emp e, dept d where e.dept = d.id and e.pay > 900;
--> int | string
--> 1 | sales
--> 3 | ops annex
--> 3 | ops
select e.id, d.title from emp e, dept d where e.id < d.floor_no;
--> int | string
--> 2 | ops annex
--> 1 | ops annex
--> 1 | ops
select e.id, d.title from emp e join dept d on e.dept <=> d.id;
--> int | string
--> 7 | limbo
--> 5 | limbo
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
select e.id, d.title from emp e full join dept d on e.dept <=> d.id;
--> int | string
--> 7 | limbo
--> 5 | limbo
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
--> 6 | NULL
--> NULL | legal
--> 9 | NULL
select a.id, b.id from emp a join emp b on a.name = b.name and a.pay = b.pay where a.id != b.id;
--> int | int
--> 1 | 6
--> 6 | 1
select a.id, b.name from emp a left join emp b on a.boss = b.id;
--> int | string
--> 1 | NULL
--> 2 | ann
--> 3 | ann
--> 6 | ann
--> 9 | bob
--> 8 | bob
--> 5 | cy
--> 4 | cy
--> 7 | ''
select e.id, d.title from emp e left join dept d on e.dept = d.id and d.floor_no = 2;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 8 | NULL
--> 2 | NULL
--> 1 | NULL
--> 4 | ops
--> 3 | ops
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e left join dept d on e.dept = d.id and e.id < 3;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 8 | NULL
--> 2 | sales
--> 1 | sales
--> 4 | NULL
--> 3 | NULL
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e left join dept d on e.dept = d.id where d.floor_no = 2;
--> int | string
--> 4 | ops
--> 3 | ops
select e.id from emp e left join dept d on e.dept = d.id where d.id is null;
--> int
--> 7
--> 5
--> 6
--> 9
select e.id, d.title from emp e left join dept d on e.dept = d.id where coalesce(d.floor_no, 2) = 2;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 4 | ops
--> 3 | ops
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e left join dept d on e.dept = d.id where d.floor_no = 3 or e.id = 5;
--> int | string
--> 5 | NULL
--> 4 | ops annex
--> 3 | ops annex
select e.id, d.title from emp e full join dept d on e.dept = d.id and e.id > 2 and d.floor_no < 3;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> NULL | limbo
--> 8 | sales
--> 2 | NULL
--> 1 | NULL
--> NULL | ops annex
--> 4 | ops
--> 3 | ops
--> 6 | NULL
--> NULL | legal
--> 9 | NULL
select e.id, d.title from emp e full join dept d on e.dept = d.id where e.id > 4;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 8 | sales
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e right join dept d on e.dept = d.id where d.id = 40;
--> int | string
--> NULL | legal
select e.id, d.one from emp e left join (select id, 1 as one from dept where floor_no < 3) d on e.dept = d.id where d.one is null;
--> int | int
--> 7 | NULL
--> 5 | NULL
--> 6 | NULL
--> 9 | NULL
select e.id, d.title from emp e join dept d on e.dept = d.id where e.id > d.floor_no;
--> int | string
--> 8 | sales
--> 2 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops
select e.id, d.title from emp e, dept d where (e.dept = d.id and e.id = 1 and d.floor_no = 1) or (e.dept = d.id and e.id = 4 and d.floor_no = 3);
--> int | string
--> 4 | ops annex
--> 1 | sales
select e.id, b.name, d.title from emp e join emp b on e.boss = b.id join dept d on b.dept = d.id;
--> int | string | string
--> 8 | bob | sales
--> 9 | bob | sales
--> 6 | ann | sales
--> 3 | ann | sales
--> 2 | ann | sales
--> 4 | cy | ops annex
--> 4 | cy | ops
--> 5 | cy | ops annex
--> 5 | cy | ops
select e.id, b.name, d.title from emp e left join emp b on e.boss = b.id left join dept d on b.dept = d.id;
--> int | string | string
--> 1 | NULL | NULL
--> 8 | bob | sales
--> 9 | bob | sales
--> 6 | ann | sales
--> 3 | ann | sales
--> 2 | ann | sales
--> 4 | cy | ops annex
--> 4 | cy | ops
--> 5 | cy | ops annex
--> 5 | cy | ops
--> 7 | '' | NULL
select e.id, d.title, b.id from emp e, dept d, emp b where e.boss = b.id and b.dept = d.id and e.dept = d.id;
--> int | string | int
--> 2 | sales | 1
--> 8 | sales | 2
--> 4 | ops | 3
--> 4 | ops annex | 3
select e.id, d.title from emp e join dept d on cast(e.dept as string) = d.id;
--> int | string
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
select e.id, d.title from emp e join dept d on e.pay = d.id;
--> int | string
--> 9 | sales
select e.id, d.title from emp e join dept d on e.id * 10 = d.id;
--> int | string
--> 1 | sales
--> 2 | ops annex
--> 2 | ops
--> 4 | legal
select /*+ MAPJOIN(d) */ e.id, d.title from emp e join dept d on e.dept = d.id;
--> int | string
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
select /*+ MAPJOIN(d) */ e.id, d.title from emp e left join dept d on e.dept = d.id;
--> int | string
--> 7 | NULL
--> 5 | NULL
--> 8 | sales
--> 2 | sales
--> 1 | sales
--> 4 | ops annex
--> 4 | ops
--> 3 | ops annex
--> 3 | ops
--> 6 | NULL
--> 9 | NULL
select e.id, n.name from emp e left join nobody n on e.id = n.id where e.id < 3;
--> int | string
--> 1 | NULL
--> 2 | NULL
select n.id, d.title from nobody n full join dept d on d.id = n.id;
--> int | string
--> NULL | limbo
--> NULL | sales
--> NULL | ops annex
--> NULL | ops
--> NULL | legal
select count(*) from emp e join nobody n on e.id = n.id;
--> bigint
--> 0
select d.title, count(e.id), sum(e.pay) from dept d left join emp e on e.dept = d.id group by d.title;
--> string | bigint | decimal(18,2)
--> legal | 0 | NULL
--> limbo | 0 | NULL
--> ops | 2 | 950.25
--> ops annex | 2 | 950.25
--> sales | 3 | 2800.50
