CREATE TABLE payments (id INTEGER PRIMARY KEY, customer TEXT, memo TEXT, amount REAL);
CREATE INDEX by_customer ON payments (customer);
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :rows)
INSERT INTO payments SELECT i, 'C-' || i, 'Invoice number ' || i, (i % 99991) / 100.0 FROM n;
