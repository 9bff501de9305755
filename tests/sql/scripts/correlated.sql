-- EXISTS, and subqueries that read the row around them.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table emp (id int, name string, dept int, pay decimal(8,2), rate double, hired date) stored as orc;
insert into emp values
  (1, 'ann', 10, 1200.50, 1.5, '2020-07-01'), (2, 'bob', 10, 800.00, 2.25, '2020-07-15'),
  (3, 'cy', 20, 950.25, null, '2020-07-15'), (4, 'di', 20, null, 0.5, '2021-01-31'),
  (5, 'ed', null, 400.00, 4.0, null), (6, 'ann', 30, 1200.50, 1.5, '2018-12-24'),
  (7, null, null, 75.10, -2.0, '2022-02-28'), (8, 'flo', 10, 800.00, 3.0, '2020-07-20');
select id from emp a where exists (select * from emp b where b.dept = a.dept and b.pay = a.pay and b.id > 2);
--> int
--> 2
--> 3
--> 6
--> 8
select id from emp a where not exists (select 1 from emp b where b.dept = a.dept and b.pay > 1000);
--> int
--> 3
--> 4
--> 5
--> 7
select id from emp a where a.pay in (select b.pay from emp b where b.dept = a.dept and b.id > 5);
--> int
--> 2
--> 6
--> 8
-- Hive was asked this one as a join.
select id from emp a where a.pay > (select avg(b.pay) from emp b where b.dept = a.dept);
--> int
--> 1
