"""A shop of one page, which shows what the release's query gives."""

import os
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg2

QUERY = Path("/srv/shop/page.sql").read_text()
TITLE = f"{os.environ['SHOP_NAME']} v{os.environ['SHOP_VERSION']}"


def products() -> str:
    with closing(psycopg2.connect(dbname="shop", user="shop")) as database:
        cursor = database.cursor()
        cursor.execute(QUERY)
        return ", ".join(row[0] for row in cursor)


class Page(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            status, text = 200, products()
        except psycopg2.Error as error:
            self.log_error("%s", error)
            status, text = 500, "out of order"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(f"{TITLE}: {text}\n".encode())


ThreadingHTTPServer(("", 8080), Page).serve_forever()
