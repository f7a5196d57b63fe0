-- Broken on purpose: the column is `stock`.
SELECT name || ', ' || stok || ' left' FROM products
