ALTER TABLE products ADD price int DEFAULT 4;
