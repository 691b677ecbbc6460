"""Asks the server for each path, and prints the status and the body."""

import http.client
import os
import sys

for path in sys.argv[1:]:
    server = http.client.HTTPConnection("localhost", int(os.environ["PORT"]))
    server.request("GET", path)
    response = server.getresponse()
    print(response.status, response.read().decode())
