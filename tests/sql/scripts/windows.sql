-- Window functions and their frames.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table emp (id int, name string, dept int, pay decimal(8,2), rate double, hired date) stored as orc;
insert into emp values
  (1, 'ann', 10, 1200.50, 1.5, '2020-07-01'), (2, 'bob', 10, 800.00, 2.25, '2020-07-15'),
  (3, 'cy', 20, 950.25, null, '2020-07-15'), (4, 'di', 20, null, 0.5, '2021-01-31'),
  (5, 'ed', null, 400.00, 4.0, null), (6, 'ann', 30, 1200.50, 1.5, '2018-12-24'),
  (7, null, null, 75.10, -2.0, '2022-02-28'), (8, 'flo', 10, 800.00, 3.0, '2020-07-20');
select id, rank() over w, dense_rank() over w, percent_rank() over w, cume_dist() over w, sum(pay) over w, count(*) over w, avg(pay) over w
from emp window w as (partition by dept order by pay desc);
--> int | int | int | double | double | decimal(18,2) | bigint | decimal(12,6)
--> 5 | 1 | 1 | 0.0 | 0.5 | 400.00 | 1 | 400.000000
--> 7 | 2 | 2 | 1.0 | 1.0 | 475.10 | 2 | 237.550000
--> 1 | 1 | 1 | 0.0 | 0.3333333333333333 | 1200.50 | 1 | 1200.500000
--> 8 | 2 | 2 | 0.5 | 1.0 | 2800.50 | 3 | 933.500000
--> 2 | 2 | 2 | 0.5 | 1.0 | 2800.50 | 3 | 933.500000
--> 3 | 1 | 1 | 0.0 | 0.5 | 950.25 | 1 | 950.250000
--> 4 | 2 | 2 | 1.0 | 1.0 | 950.25 | 2 | 950.250000
--> 6 | 1 | 1 | 0.0 | 1.0 | 1200.50 | 1 | 1200.500000
select id, row_number() over w, ntile(3) over w, lag(name) over w, lead(pay, 2) over w, lag(id, 3, -1) over w, lead(id, 1, dept) over w,
  first_value(name) over w, last_value(name) over w, last_value(pay, true) over w, collect_list(dept) over w
from emp window w as (order by id);
--> int | int | int | string | decimal(8,2) | int | int | string | string | decimal(8,2) | array<int>
--> 1 | 1 | 1 | NULL | 950.25 | -1 | 2 | ann | ann | 1200.50 | [10]
--> 2 | 2 | 1 | ann | NULL | -1 | 3 | ann | bob | 800.00 | [10,10]
--> 3 | 3 | 1 | bob | 400.00 | -1 | 4 | ann | cy | 950.25 | [10,10,20]
--> 4 | 4 | 2 | cy | 1200.50 | 1 | 5 | ann | di | 950.25 | [10,10,20,20]
--> 5 | 5 | 2 | di | 75.10 | 2 | 6 | ann | ed | 400.00 | [10,10,20,20]
--> 6 | 6 | 2 | ed | 800.00 | 3 | 7 | ann | ann | 1200.50 | [10,10,20,20,30]
--> 7 | 7 | 3 | ann | NULL | 4 | 8 | ann | NULL | 75.10 | [10,10,20,20,30]
--> 8 | 8 | 3 | NULL | NULL | 5 | 10 | ann | flo | 800.00 | [10,10,20,20,30,10]
select id, sum(id) over (w rows between 1 preceding and 1 following), min(name) over (w rows 1 preceding),
  max(rate) over (w rows between current row and unbounded following), avg(rate) over (w rows between 2 preceding and current row),
  first_value(rate, true) over (w rows between current row and 1 following), count(pay) over (w rows between unbounded preceding and unbounded following)
from emp window w as (distribute by dept sort by id);
--> int | bigint | string | double | double | double | bigint
--> 5 | 12 | ed | 4.0 | 4.0 | 4.0 | 2
--> 7 | 12 | ed | -2.0 | 1.0 | -2.0 | 2
--> 1 | 3 | ann | 3.0 | 1.5 | 1.5 | 3
--> 2 | 11 | ann | 3.0 | 1.875 | 2.25 | 3
--> 8 | 10 | bob | 3.0 | 2.25 | 3.0 | 3
--> 3 | 7 | cy | 0.5 | NULL | 0.5 | 1
--> 4 | 7 | cy | 0.5 | 0.5 | 0.5 | 1
--> 6 | 6 | ann | 1.5 | 1.5 | 1.5 | 1
select id, count(*) over (order by dept range between 10 preceding and current row), sum(id) over (order by dept range between current row and 10 following) from emp;
--> int | bigint | bigint
--> 7 | 2 | 12
--> 5 | 2 | 12
--> 8 | 3 | 18
--> 2 | 3 | 18
--> 1 | 3 | 18
--> 4 | 5 | 13
--> 3 | 5 | 13
--> 6 | 3 | 6
select id, sum(id) over (order by hired desc range between 5 preceding and 14 following) from emp;
--> int | bigint
--> 7 | 7
--> 4 | 4
--> 8 | 13
--> 3 | 14
--> 2 | 14
--> 1 | 1
--> 6 | 6
--> 5 | 5
select id, count(distinct pay) over (partition by dept), size(collect_set(pay) over (partition by dept)), stddev_pop(rate) over (partition by dept) from emp;
--> int | bigint | int | double
--> 7 | 2 | 2 | 3.0
--> 5 | 2 | 2 | 3.0
--> 8 | 2 | 2 | 0.6123724356957945
--> 2 | 2 | 2 | 0.6123724356957945
--> 1 | 2 | 2 | 0.6123724356957945
--> 4 | 1 | 1 | 0.0
--> 3 | 1 | 1 | 0.0
--> 6 | 1 | 1 | 0.0
select dept, sum(pay), rank() over (order by sum(pay) desc), sum(sum(pay)) over () from emp group by dept having count(*) > 1;
--> int | decimal(18,2) | int | decimal(28,2)
--> NULL | 475.10 | 3 | 4225.85
--> 20 | 950.25 | 2 | 4225.85
--> 10 | 2800.50 | 1 | 4225.85
select name, id from (select name, id, row_number() over (partition by name order by hired desc) n from emp) t where n = 1 and name < 'd';
--> string | int
--> ann | 1
--> bob | 2
--> cy | 3
