"""Just enough of net/thrift/sluice.thrift to call a server, with none of Sluice's own code."""

import socket
import struct
from collections.abc import Iterable, Iterator
from typing import Any

ATTACHMENT = 1 << 31
BOOL, DOUBLE, I32, I64, STRING, STRUCT, LIST = 2, 4, 8, 10, 11, 12, 15
FORMATS = {BOOL: ">?", DOUBLE: ">d", I32: ">i", I64: ">q"}

# A struct is {field id: (type, value)}, and a list is (type, values).
Fields = dict[int, tuple[int, Any]]


class Refusal(Exception):
    pass


def encode(kind: int, value: Any) -> bytes:
    if kind == STRING:
        return struct.pack(">i", len(value)) + bytes(value)
    if kind == STRUCT:
        fields = (struct.pack(">bh", k, id) + encode(k, v) for id, (k, v) in value.items())
        return b"".join(fields) + b"\0"
    if kind == LIST:
        items = (encode(value[0], item) for item in value[1])
        return struct.pack(">bi", value[0], len(value[1])) + b"".join(items)
    return struct.pack(FORMATS[kind], value)


class Decoder:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> Any:
        self.at += struct.calcsize(layout)
        return struct.unpack_from(layout, self.data, self.at - struct.calcsize(layout))[0]

    def value(self, kind: int) -> Any:
        if kind == STRING:
            return self.take(f"{self.take('>i')}s").decode(errors="replace")
        if kind == STRUCT:
            return {self.take(">h"): self.value(k) for k in iter(lambda: self.take(">b"), 0)}
        if kind == LIST:
            item = self.take(">b")
            return [self.value(item) for _ in range(self.take(">i"))]
        return self.take(FORMATS[kind])


def varints(values: Iterable[int]) -> bytes:
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def message(name: str, argument: Fields | None = None, attachment: bytes = b"") -> bytes:
    call = b"\x80\x01\x00\x01" + encode(STRING, name.encode()) + encode(I32, 0)
    call += encode(STRUCT, {} if argument is None else {1: (STRUCT, argument)})
    after = struct.pack(">I", ATTACHMENT | len(attachment)) + attachment if attachment else b""
    return struct.pack(">I", len(call)) + call + after


def hello(protocol: int = 1, token: str = "") -> bytes:
    return message("hello", {1: (I32, protocol), 2: (STRING, token.encode()), 4: (I32, 10_000)})


def rows(request: bytes, sums: bool = False) -> bytes:
    return message("rows", {1: (BOOL, sums), 2: (I64, len(request))}, request)


class Connection:
    def __init__(self, address: str) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.buffer = memoryview(bytearray(1 << 20))
        self.result: Any = None

    def read(self, size: int) -> memoryview:
        done = 0
        while done < size:
            more = self.socket.recv_into(self.buffer[done:size])
            if more == 0:
                raise ConnectionError("the server closed the connection")
            done += more
        return self.buffer[:size]

    def frames(self) -> Iterator[memoryview]:
        """Those of an answer's attachment, each valid until the next. Then `result` is set."""
        while (header := int.from_bytes(self.read(4))) & ATTACHMENT:
            yield self.read(header - ATTACHMENT)
        reply = Decoder(bytes(self.read(header)))
        kind = reply.take(">I") & 0xFF
        reply.value(STRING), reply.value(I32)
        fields = reply.value(STRUCT)
        if 1 in fields:
            raise Refusal(fields[1][2] if kind == 2 else fields[1])
        self.result = fields.get(0)

    def call(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        return b"".join(bytes(frame) for frame in self.frames())
