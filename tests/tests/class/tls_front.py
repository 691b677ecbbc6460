"""Puts TLS, with ./cert and ./key, in front of the port that is given. Writes its own port to ./port."""

import os
import socket
import ssl
import sys

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert", "key")
listener = socket.create_server(("127.0.0.1", 0))
with open("port.new", "w") as file:
    file.write(str(listener.getsockname()[1]))
os.rename("port.new", "port")
while True:
    try:
        with (
            context.wrap_socket(listener.accept()[0], server_side=True) as client,
            socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server,
        ):
            while not (request := client.recv(65536)).endswith(b"\r\n\r\n") and request:
                server.sendall(request)
            server.sendall(request)
            client.sendall(server.makefile("rb").read())
    except OSError as error:
        print(error, file=sys.stderr)
