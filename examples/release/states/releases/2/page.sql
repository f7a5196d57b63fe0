SELECT name || ' costs ' || price FROM products
