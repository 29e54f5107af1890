"""The process that faces the network. To the supervisor it is one more subscriber and control client."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import zmq
import zmq.asyncio
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, start_http_server
from zmq.auth.asyncio import AsyncioAuthenticator

from inline.errors import InputError
from inline.line.control import LARGEST_FRAME_BYTES, GetStatus, Reply, Request, UseRecipe, decode_request
from inline.line.sockets import CONTROL, TELEMETRY, address_in
from inline.line.telemetry import MOST_WAITING
from inline.network.keys import line_key
from inline.network.metrics import LineCollector
from inline.network.modbus import ModbusServer
from inline.records.orders import Reader
from inline.settings.places import state_folder
from inline.stages.base import Context
from inline.stages.messages import Message

STALE_S, MOST_REQUESTS, LONGEST_TOPIC_BYTES = 3.0, 16, 256
Socket = zmq.asyncio.Socket


class GatewayStage(Reader):
    def __init__(self, context: Context):
        super().__init__(context)
        self._listening: Future[None] = Future()
        self._ended: Future[None] = Future()
        threading.Thread(target=self._run, daemon=True).start()
        self._listening.result()

    def _run(self) -> None:
        try:
            with ExitStack() as resources:
                asyncio.run(_Gateway(self.context, resources).serve(self._listening))
        except (OSError, zmq.ZMQError, InputError) as error:
            where = f"{self.line.network.address}, ports {', '.join(map(str, self.line.network.ports))}"
            self._end(InputError(f"cannot serve on {where}: {error}"))
        except Exception as error:
            self._end(error)

    def _end(self, error: Exception) -> None:
        (self._ended if self._listening.done() else self._listening).set_exception(error)

    def poll(self) -> Iterator[Message]:
        if self._ended.done():
            self._ended.result()
        return iter(())


class _OneKey:
    def __init__(self, public: bytes):
        self._public = public

    def callback(self, _domain: str, key: bytes) -> bool:
        return key == self._public


class _Gateway:
    def __init__(self, context: Context, resources: ExitStack):
        self._settings, self._resources = context.file.line.network, resources
        self._line_folder, self._folder = context.file.path.parent, state_folder(context.file.path)
        self._context = zmq.asyncio.Context()
        self._context.linger = 0
        self._control = resources.enter_context(address_in(self._folder, CONTROL))
        self._status: tuple[float, dict[str, Any]] = -math.inf, {}

    def status(self) -> dict[str, Any] | None:
        heard_s, status = self._status
        return status if time.monotonic() < heard_s + STALE_S else None

    async def serve(self, listening: Future[None]) -> None:
        settings, address = self._settings, str(self._settings.address)
        if settings.metrics_port:
            registry = CollectorRegistry()
            registry.register(LineCollector(self.status))
            start_http_server(settings.metrics_port, address, registry)
        if settings.modbus:
            modbus = ModbusServer(
                settings.modbus, self._line_folder, self._folder / "modbus-choice", self.status, self._ask
            )
            server = await asyncio.start_server(modbus.serve, address, settings.modbus.port)
            self._resources.callback(server.close)
        services = [self._relay_telemetry(self._publisher())]
        if settings.control_port:
            services.append(self._relay_control(self._desk()))
        await self._refresh()
        listening.set_result(None)
        await asyncio.gather(*services)

    def _publisher(self) -> Socket | None:
        if not self._settings.telemetry_port:
            return None
        socket = self._context.socket(zmq.PUB)
        socket.sndhwm, socket.maxmsgsize = MOST_WAITING, LONGEST_TOPIC_BYTES
        socket.bind(f"tcp://{self._settings.address}:{self._settings.telemetry_port}")
        return socket

    def _desk(self) -> Socket:
        public, secret = line_key(self._folder)
        self._guard = AsyncioAuthenticator(self._context)
        self._guard.start()
        self._guard.configure_curve_callback(credentials_provider=_OneKey(public))
        socket = self._context.socket(zmq.ROUTER)
        socket.curve_server, socket.curve_publickey, socket.curve_secretkey = True, public, secret
        socket.maxmsgsize, socket.rcvhwm = LARGEST_FRAME_BYTES, MOST_REQUESTS
        socket.bind(f"tcp://{self._settings.address}:{self._settings.control_port}")
        return socket

    async def _relay_telemetry(self, publisher: Socket | None) -> None:
        socket = self._context.socket(zmq.SUB)
        socket.rcvhwm = MOST_WAITING
        socket.subscribe("" if publisher else "status")
        socket.connect(self._resources.enter_context(address_in(self._folder, TELEMETRY)))
        while True:
            topic, content = await socket.recv_multipart()
            if topic == b"status":
                self._status = time.monotonic(), msgspec.json.decode(content)["data"]
            if publisher:
                await publisher.send_multipart([topic, content])

    async def _relay_control(self, desk: Socket) -> None:
        async def answer(route: list[bytes], content: zmq.Frame) -> None:
            try:
                reply = await self._forward(self._admit(content))
            except InputError as error:
                reply = msgspec.json.encode(Reply(False, error=str(error)))
            await desk.send_multipart([*route, reply])
            room.release()

        room = asyncio.Semaphore(MOST_REQUESTS)
        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                *route, content = await desk.recv_multipart(copy=False)
                group.create_task(answer([frame.bytes for frame in route], content))

    def _admit(self, content: zmq.Frame) -> Request:
        request = decode_request(content.bytes)
        if isinstance(request, UseRecipe) and request.path:
            path = Path(os.path.normpath(self._line_folder / request.path))
            if not path.is_relative_to(self._line_folder):
                raise InputError("over the network, a recipe must lie in the line's folder")
        peer = content.get("Peer-Address")
        return replace(request, by=f"{request.by[:100] or 'someone'} with the key, from {peer}")

    async def _forward(self, request: Request) -> bytes:
        """It waits for as long as the supervisor takes, since this process ends with it."""
        with self._context.socket(zmq.REQ) as socket:
            socket.connect(self._control)
            await socket.send(msgspec.json.encode(request))
            return await socket.recv()

    async def _ask(self, request: Request) -> bool:
        reply = msgspec.json.decode(await self._forward(request), type=Reply)
        await self._refresh()
        return reply.ok

    async def _refresh(self) -> None:
        if status := msgspec.json.decode(await self._forward(GetStatus()), type=Reply).result:
            self._status = time.monotonic(), status
