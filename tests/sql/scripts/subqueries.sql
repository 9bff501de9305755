-- IN and NOT IN, with NULL on either side.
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
select id from emp where emp.dept in (select id from dept);
--> int
--> 8
--> 2
--> 1
--> 4
--> 3
select emp.id from emp where emp.dept not in (select id from dept);
--> int
select emp.id from emp where emp.dept is not null and emp.dept not in (select id from dept where id is not null);
--> int
--> 6
--> 9
select emp.id from emp where emp.id not in (select id from nobody);
--> int
--> 1
--> 2
--> 3
--> 4
--> 5
--> 6
--> 7
--> 8
--> 9
select id from emp where emp.id in (select id from nobody);
--> int
select id from emp where emp.boss in (select id from emp b where b.pay > 900) and pay < 1000;
--> int
--> 3
--> 2
--> 5
select id from emp where emp.dept in (select dept from emp x group by dept having count(*) > 2);
--> int
--> 8
--> 2
--> 1
select e.id, d.title from emp e join dept d on e.dept = d.id where e.id in (select floor_no from dept);
--> int | string
--> 1 | sales
--> 2 | sales
--> 3 | ops
--> 3 | ops annex
select dept, count(*) from emp group by dept having count(*) in (select floor_no from dept where floor_no > 1);
--> int | bigint
--> 20 | 2
--> NULL | 2
--> 10 | 3
