-- Aggregates, their types, DISTINCT and HAVING.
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
select count(*), count(1), count(name), count(dept), sum(id), min(name), max(hired) from emp;
--> bigint | bigint | bigint | bigint | bigint | string | date
--> 9 | 9 | 8 | 7 | 45 | '' | 2023-05-05
select sum(pay), avg(pay), min(pay), sum(rate), avg(id), sum(boss) from emp;
--> decimal(18,2) | decimal(12,6) | decimal(8,2) | double | double | bigint
--> 5436.35 | 679.543750 | 10.00 | 10.75 | 5.0 | 22
select sum(floor_no), avg(floor_no), max(floor_no) from dept;
--> bigint | double | tinyint
--> 7 | 1.75 | 3
select count(*), count(id), sum(id), avg(id), min(name), variance(id), collect_list(id) from nobody;
--> bigint | bigint | bigint | double | string | double | array<int>
--> 0 | 0 | NULL | NULL | NULL | NULL | []
select id, count(*) from nobody group by id;
--> int | bigint
select dept, count(*), sum(pay), avg(pay), max(name) from emp group by dept;
--> int | bigint | decimal(18,2) | decimal(12,6) | string
--> NULL | 2 | 475.10 | 237.550000 | ed
--> 10 | 3 | 2800.50 | 933.500000 | flo
--> 20 | 2 | 950.25 | 950.250000 | di
--> 30 | 1 | 1200.50 | 1200.500000 | ann
--> 50 | 1 | 10.00 | 10.000000 | ''
select dept, hired, count(*) from emp group by dept, hired;
--> int | date | bigint
--> NULL | NULL | 1
--> NULL | 2022-02-28 | 1
--> 10 | 2019-03-01 | 1
--> 10 | 2020-07-15 | 1
--> 10 | 2023-05-05 | 1
--> 20 | 2020-07-15 | 1
--> 20 | 2021-01-31 | 1
--> 30 | 2018-12-24 | 1
--> 50 | 2023-05-05 | 1
select variance(rate), var_pop(rate), var_samp(rate), std(pay), stddev(id), stddev_pop(id), stddev_samp(id) from emp;
--> double | double | double | double | double | double | double
--> 3.0458984375 | 3.0458984375 | 3.4810267857142856 | 438.30324935874876 | 2.581988897471611 | 2.581988897471611 | 2.7386127875258306
select dept, var_pop(rate), var_samp(rate), stddev_samp(rate) from emp group by dept;
--> int | double | double | double
--> NULL | 9.0 | 18.0 | 4.242640687119285
--> 10 | 0.375 | 0.5625 | 0.75
--> 20 | 0.0 | 0.0 | 0.0
--> 30 | 0.0 | 0.0 | 0.0
--> 50 | 0.0 | 0.0 | 0.0
select count(distinct name), sum(distinct pay), avg(distinct id) from emp;
--> bigint | decimal(18,2) | double
--> 7 | 3435.85 | 5.0
select dept, count(distinct pay), count(*), sum(rate) from emp group by dept;
--> int | bigint | bigint | double
--> NULL | 2 | 2 | 2.0
--> 10 | 2 | 3 | 6.75
--> 20 | 1 | 2 | 0.5
--> 30 | 1 | 1 | 1.5
--> 50 | 1 | 1 | 0.0
select dept, count(distinct name), count(distinct boss), sum(distinct pay), max(id) from emp group by dept;
--> int | bigint | bigint | decimal(18,2) | int
--> NULL | 1 | 2 | 475.10 | 7
--> 10 | 3 | 2 | 2000.50 | 8
--> 20 | 2 | 2 | 950.25 | 4
--> 30 | 1 | 1 | 1200.50 | 6
--> 50 | 1 | 1 | 10.00 | 9
select count(distinct name, dept), count(distinct hired) from emp;
--> bigint | bigint
--> 7 | 6
select count(distinct id), count(distinct name), count(*) from nobody;
--> bigint | bigint | bigint
--> 0 | 0 | 0
select dept, size(collect_list(pay)), size(collect_set(pay)), array_contains(collect_set(name), 'ann') from emp group by dept;
--> int | int | int | boolean
--> NULL | 2 | 2 | false
--> 10 | 3 | 2 | true
--> 20 | 1 | 1 | false
--> 30 | 1 | 1 | true
--> 50 | 1 | 1 | false
select id, collect_list(name), collect_set(dept) from emp where id in (1, 5, 7) group by id;
--> int | array<string> | array<int>
--> 1 | ["ann"] | [10]
--> 5 | ["ed"] | []
--> 7 | [] | []
select id % 3, count(*), sum(id * 2) + 1 from emp group by id % 3;
--> int | bigint | bigint
--> 0 | 3 | 37
--> 1 | 3 | 25
--> 2 | 3 | 31
select upper(substr(name, 1, 1)), min(id) from emp group by substr(name, 1, 1);
--> string | int
--> NULL | 7
--> '' | 9
--> A | 1
--> B | 2
--> C | 3
--> D | 4
--> E | 5
--> F | 8
select dept + 1, count(*) from emp e group by e.dept;
--> int | bigint
--> NULL | 2
--> 11 | 3
--> 21 | 2
--> 31 | 1
--> 51 | 1
select dept, sum(pay) from emp group by dept having count(*) > 1;
--> int | decimal(18,2)
--> NULL | 475.10
--> 10 | 2800.50
--> 20 | 950.25
select dept, sum(pay) as total from emp group by dept having total > 1000 and dept is not null;
--> int | decimal(18,2)
--> 10 | 2800.50
--> 30 | 1200.50
select dept from emp group by dept having dept > 10;
--> int
--> 20
--> 30
--> 50
select count(*) from emp group by 1;
--> bigint
--> 9
select dept, count(*) as n from emp group by dept order by n desc, dept limit 3;
--> int | bigint
--> 10 | 3
--> NULL | 2
--> 20 | 2
select sum(case when rate > 1 then pay else 0 end) / sum(pay) from emp;
--> decimal(38,16)
--> 0.8095505256284088
select sum(cast(id as string)), avg(cast(id as string)) from emp;
--> double | double
--> 45.0 | 5.0
select n, count(*) from (select dept, count(*) n from emp group by dept) t group by n;
--> bigint | bigint
--> 1 | 2
--> 2 | 2
--> 3 | 1
select * from (select dept, count(*) n from emp group by dept) t where dept = 10 and n > 1;
--> int | bigint
--> 10 | 3
select count(*) from (select max(id) from nobody) t;
--> bigint
--> 1
