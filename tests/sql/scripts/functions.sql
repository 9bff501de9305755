-- Functions on JSON, URLs, delimited text and nested values.
-- The lines that start with an arrow are the types and rows that Hive 2.3.10 gave.
create table docs (doc string, url string) stored as orc;
insert into docs values
  ('{"a":{"b":[1,2.50,1e7,"é\\n"]},"l":[{"x":1},{"x":[2,3]},7],"t":true,"t t":1e-4} tail', 'HTTP://u:p@Host.org:80/a/b.php?k=1&kk=&k=2#f?g'),
  ('[{"x":"\\q"},[12345678901234567890123]]', 'https://[::1]?k'), ('{"a":NaN}', 's3://bucket/key'), ('', ' file:/tmp/x '), (null, 'http://h:x/');
select get_json_object(doc, '$.a'), get_json_object(doc, '$.a.b[1]'), get_json_object(doc, '$.a.b[9]'), get_json_object(doc, '$.l.x'),
  get_json_object(doc, '$.l[*].x[0]'), get_json_object(doc, '$.t'), get_json_object(doc, '$.t t'), get_json_object(doc, '$[0].x'), get_json_object(doc, '$[1][*]'), get_json_object(doc, 'a') from docs;
--> string | string | string | string | string | string | string | string | string | string
--> {"b":[1,2.5,1.0E7,"é\n"]} | 2.5 | NULL | [1,2,3] | 1 | true | 1.0E-4 | NULL | NULL | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | q | 12345678901234567890123 | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
select parse_url(url, 'PROTOCOL'), parse_url(url, 'HOST'), parse_url(url, 'PATH'), parse_url(url, 'QUERY'), parse_url(url, 'QUERY', 'k'), parse_url(url, 'QUERY', 'kk'),
  parse_url(url, 'REF'), parse_url(url, 'FILE'), parse_url(url, 'AUTHORITY'), parse_url(url, 'USERINFO'), parse_url(url, 'host') from docs;
--> string | string | string | string | string | string | string | string | string | string | string
--> http | Host.org | /a/b.php | k=1&kk=&k=2 | 1 | '' | f?g | /a/b.php?k=1&kk=&k=2 | u:p@Host.org:80 | u:p | NULL
--> https | [::1] | '' | k | NULL | NULL | NULL | ?k | [::1] | NULL | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> file | '' | /tmp/x | NULL | NULL | NULL | NULL | /tmp/x | NULL | NULL | NULL
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
select str_to_map('a:1,b,a:2:3,,'), str_to_map('a=1&b=', '&', '='), str_to_map(''), size(str_to_map(cast(null as string))), find_in_set('b', 'a,b'), find_in_set('', 'a,'), find_in_set('a,b', 'a,b');
--> map<string,string> | map<string,string> | map<string,string> | int | int | int | int
--> {"a":"2:3","b":null} | {"a":"1","b":""} | {"":null} | 0 | 2 | 2 | 0
select next_day('2024-02-29', 'TH'), next_day(date '2024-02-29', 'friday'), next_day('2024-02-29 10:00:00', 'Mon'), next_day('2024-02-29', 'mond'), year('495-02-02'), month('5-2-3 x');
--> string | string | string | string | int | int
--> 2024-03-07 | 2024-03-01 | 2024-03-04 | NULL | 495 | 2
select cast(date '2000-01-01' + 14 days as date), timestamp '2000-01-01 00:00:00' - 2 hours, cast(1 day + date '2000-01-01' as date);
--> date | timestamp | date
--> 2000-01-15 | 1999-12-31 22:00:00 | 2000-01-02
select sort_array(array(named_struct('a', 2, 'b', 'x'), named_struct('a', 1, 'b', 'z'), named_struct('a', 1, 'b', cast(null as string)))), sort_array(array(array(2), array(1, 5), array(1))),
  sort_array_by(array(named_struct('a', 1, 'b', 'x'), named_struct('a', 2, 'b', 'z')), 'b', 'DESC'), map_keys(if(true, null, map(1, 2)));
--> array<struct<a:int,b:string>> | array<array<int>> | array<struct<a:int,b:string>> | array<int>
--> [{"a":1,"b":null},{"a":1,"b":"z"},{"a":2,"b":"x"}] | [[1],[1,5],[2]] | [{"a":2,"b":"z"},{"a":1,"b":"x"}] | []
select hash(*), hash(d.*, 1) from docs d where doc = '';
--> int | int
--> -1939839055 | -5468560
select lpad(true, 6, 'z'), rpad('a', 3, false), instr(true, 'T'), locate('T', true), concat(true, ''), upper(true), split(true, 'R'), elt(2, 'a', true), elt(3, 'a'), field('b', 'a', 'b'), field(null, 1);
--> string | string | int | int | string | string | array<string> | string | string | int | int
--> zzTRUE | aFA | 1 | 1 | true | TRUE | ["T","UE"] | TRUE | NULL | 2 | 0
select conv('ff', 16, 2), conv(-1, 10, 16), conv('-11x', 10, -2), conv('1', 1, 2), bin(-1), bin(5), chr(65), chr(-1), chr(321), cbrt(27), factorial(20), factorial(21), shiftrightunsigned(-1, 28), shiftrightunsigned(-1L, 60);
--> string | string | string | string | string | string | string | string | string | double | bigint | bigint | int | bigint
--> 11111111 | FFFFFFFFFFFFFFFF | -1011 | NULL | 1111111111111111111111111111111111111111111111111111111111111111 | 101 | A | '' | A | 3.0 | 2432902008176640000 | NULL | 15 | 15
select format_number(1234567.895, 2), format_number(-0.5D, 0), format_number(2.675D, 2), format_number(12, 1), levenshtein('kitten', 'sitting'), soundex('Ashcraft'), soundex('Tymczak'), soundex(''),
  decode(unbase64('w6k'), 'UTF-8'), hex(encode('é', 'UTF-16')), hex(encode('é', 'ISO-8859-1')), decode(unhex('00e9'), 'UTF-16BE');
--> string | string | string | string | int | string | string | string | string | string | string | string
--> 1,234,567.90 | -0 | 2.67 | 12.0 | 3 | A261 | T522 | '' | é | FEFF00E9 | E9 | é
select sum(url), min(array(length(doc))), max(array(length(doc))) from docs;
--> double | array<int> | array<int>
--> 0.0 | [0] | [83]
