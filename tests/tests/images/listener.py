"""Prints what arrives on port 7000, by TCP or UDP, for ten minutes."""

import select
import socket

tcp = socket.create_server(("", 7000))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 7000))
print("listening", flush=True)
while ready := select.select([tcp, udp], [], [], 600)[0]:
    for source in ready:
        print((tcp.accept()[0] if source is tcp else udp).recv(100), flush=True)
