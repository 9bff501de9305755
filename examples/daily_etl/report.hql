USE dw;
SELECT * FROM revenue ORDER BY dt, city;
SELECT * FROM customers ORDER BY id, valid_from;
SELECT * FROM orders ORDER BY placed;
SELECT * FROM order_tags ORDER BY dt, tag;
SELECT * FROM rejects ORDER BY dt;
