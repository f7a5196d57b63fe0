CREATE TABLE migrations (version int PRIMARY KEY, applied timestamptz DEFAULT now());
CREATE TABLE products (name text);
INSERT INTO products VALUES ('tea');
