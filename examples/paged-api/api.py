"""A made-up API to try the pipeline on: 1,000 orders, 50 to a page, at 127.0.0.1:8123."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE_SIZE = 50


class Orders(BaseHTTPRequestHandler):
    last_id = 1000

    def do_GET(self) -> None:
        after = int(parse_qs(urlsplit(self.path).query)["after"][0])
        ids = range(after + 1, min(after + PAGE_SIZE, self.last_id) + 1)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([{"id": n, "amount": n % 97} for n in ids]).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8123), Orders).serve_forever()
