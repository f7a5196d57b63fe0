SELECT name FROM products
