"""A TCP relay that delays each direction, and may limit its rate. Unlike a slow network, it hides slow start."""

import math
import queue
import socket
import threading
import time


def start(address: str, round_trip: float, bits_per_second: float = math.inf) -> int:
    """Relays a port on loopback, which it returns, to sshd at `address`."""
    listener = socket.create_server(("127.0.0.1", 0))

    def read(source: socket.socket, pieces: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        sent_by = 0.0
        while True:
            try:
                piece = source.recv(1 << 20 if bits_per_second == math.inf else 1460)
            except OSError:
                piece = b""
            sent_by = max(sent_by, time.monotonic()) + len(piece) * 8 / bits_per_second
            pieces.put((sent_by + round_trip / 2, piece))
            if not piece:
                return

    def write(sink: socket.socket, pieces: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while True:
                due, piece = pieces.get()
                time.sleep(max(0, due - time.monotonic()))
                if not piece:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(piece)
        except OSError:
            return

    def accept() -> None:
        while True:
            client, server = listener.accept()[0], socket.create_connection((address, 22))
            for source, sink in ((client, server), (server, client)):
                pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                threading.Thread(target=read, args=(source, pieces), daemon=True).start()
                threading.Thread(target=write, args=(sink, pieces), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]
