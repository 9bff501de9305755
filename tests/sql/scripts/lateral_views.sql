-- Table functions, in LATERAL VIEW and in the select list.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table posts (id int, tags string, doc string) stored as orc;
insert into posts values (1, 'a:1,b:2', '{"k":1.50,"s":"x","o":{"l":[1, null]}}'), (2, 'c', '{"k":null}'), (3, null, 'oops');
select id, tag from posts lateral view explode(split(tags, ',')) t as tag where tag <> 'c';
--> int | string
--> 1 | a:1
--> 1 | b:2
select id, t.* from posts lateral view outer posexplode(split(tags, ',')) t;
--> int | int | string
--> 1 | 0 | a:1
--> 1 | 1 | b:2
--> 2 | 0 | c
--> 3 | NULL | NULL
select id, k, v, n from posts lateral view explode(str_to_map(tags)) t as k, v lateral view explode(array(id, 7)) u as n;
--> int | string | string | int
--> 1 | a | 1 | 1
--> 1 | a | 1 | 7
--> 1 | b | 2 | 1
--> 1 | b | 2 | 7
--> 2 | c | NULL | 2
--> 2 | c | NULL | 7
select id, j.* from posts lateral view json_tuple(doc, 'k', 's', 'o') j as k, s, o;
--> int | string | string | string
--> 1 | 1.5 | x | {"l":[1,null]}
--> 2 | NULL | NULL | NULL
--> 3 | NULL | NULL | NULL
select id, s.* from posts lateral view stack(2, 'id', id, 'twice') s as what, n where id < 3;
--> int | string | int
--> 1 | id | 1
--> 1 | twice | NULL
--> 2 | id | 2
--> 2 | twice | NULL
select inline(array(named_struct('a', 1, 'b', 'x'), named_struct('a', 2, 'b', 'y')));
--> int | string
--> 1 | x
--> 2 | y
select explode(map('a', id)) as (k, v) from posts;
--> string | int
--> a | 1
--> a | 2
--> a | 3
select parse_url_tuple('http://u@h.org:80/p/q?a=1&b=2#r', 'HOST', 'PATH', 'QUERY:b', 'nothing');
--> string | string | string | string
--> h.org | /p/q | 2 | NULL
