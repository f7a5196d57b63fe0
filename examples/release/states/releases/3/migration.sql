ALTER TABLE products ADD stock int DEFAULT 0;
