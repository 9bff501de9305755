-- ROLLUP, CUBE and GROUPING SETS; INTERSECT and EXCEPT; percentiles and covariances.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table emp (id int, name string, dept int, pay decimal(8,2), rate double, hired date) stored as orc;
insert into emp values
  (1, 'ann', 10, 1200.50, 1.5, '2020-07-01'), (2, 'bob', 10, 800.00, 2.25, '2020-07-15'),
  (3, 'cy', 20, 950.25, null, '2020-07-15'), (4, 'di', 20, null, 0.5, '2021-01-31'),
  (5, 'ed', null, 400.00, 4.0, null), (6, 'ann', 30, 1200.50, 1.5, '2018-12-24'),
  (7, null, null, 75.10, -2.0, '2022-02-28'), (8, 'flo', 10, 800.00, 3.0, '2020-07-20');
select dept, name, count(*), sum(id), grouping__id, grouping(dept), grouping(name) from emp where id < 6 group by dept, name with rollup;
--> int | string | bigint | bigint | int | tinyint | tinyint
--> NULL | NULL | 1 | 5 | 1 | 0 | 1
--> NULL | NULL | 5 | 15 | 3 | 1 | 1
--> NULL | ed | 1 | 5 | 0 | 0 | 0
--> 10 | NULL | 2 | 3 | 1 | 0 | 1
--> 10 | ann | 1 | 1 | 0 | 0 | 0
--> 10 | bob | 1 | 2 | 0 | 0 | 0
--> 20 | NULL | 2 | 7 | 1 | 0 | 1
--> 20 | cy | 1 | 3 | 0 | 0 | 0
--> 20 | di | 1 | 4 | 0 | 0 | 0
select dept, id % 2, count(distinct name) from emp group by cube(dept, id % 2) having count(*) > 1;
--> int | int | bigint
--> NULL | NULL | 1
--> NULL | NULL | 6
--> NULL | 0 | 4
--> NULL | 1 | 1
--> NULL | 1 | 3
--> 10 | NULL | 3
--> 10 | 0 | 2
--> 20 | NULL | 2
select dept, name, max(pay), grouping__id from emp where id > 5 group by dept, name grouping sets (name, (dept, name), ());
--> int | string | decimal(8,2) | int
--> NULL | NULL | 75.10 | 0
--> NULL | NULL | 75.10 | 2
--> NULL | NULL | 1200.50 | 3
--> NULL | ann | 1200.50 | 2
--> NULL | flo | 800.00 | 2
--> 10 | flo | 800.00 | 0
--> 30 | ann | 1200.50 | 0
-- Hive's INTERSECT and EXCEPT need its cost-based optimizer, so it was asked the next four as joins.
select dept from emp where id < 6 intersect select dept from emp where id > 5;
--> int
--> NULL
--> 10
select dept from emp except all select dept from emp where id > 6;
--> int
--> NULL
--> 10
--> 10
--> 20
--> 20
--> 30
select dept from emp intersect all select dept from emp where id > 1;
--> int
--> NULL
--> NULL
--> 10
--> 10
--> 20
--> 20
--> 30
select dept from emp except select dept from emp where id > 6;
--> int
--> 20
--> 30
select dept, percentile(id, 0.25), percentile(id, array(0.5, 1.0)), percentile_approx(rate, 0.6), percentile_approx(pay, array(0.1, 0.9), 100),
  corr(id, rate), covar_pop(id, rate), covar_samp(id, pay) from emp group by dept;
--> int | double | array<double> | double | array<double> | double | double | double
--> NULL | 5.5 | [6.0,7.0] | -0.8000000000000003 | [75.1,335.02] | -1.0 | -3.0 | -324.90000000000003
--> 10 | 1.5 | [2.0,8.0] | 2.0999999999999996 | [800.0,1080.3500000000001] | 0.9244734516419051 | 1.75 | -534.0
--> 20 | 3.25 | [3.5,4.0] | 0.5 | [950.25,950.25] | NULL | 0.0 | NULL
--> 30 | 6.0 | [6.0,6.0] | 1.5 | [1200.5,1200.5] | NULL | 0.0 | NULL
