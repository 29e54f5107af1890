"""pymodbus's server as a block of outputs and inputs, over TCP on loopback or RTU on two bridged terminals."""

import asyncio
import os
import threading
import tty

from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from tests.rigs.priority import DEVICE, come_first

_READ_INPUTS, _READ_REGISTERS, _WRITE_COILS = 2, 3, 15


class ModbusDevice:
    """It logs each write with `clock()`. `connection` holds the settings that reach it."""

    def __init__(self, transport, clock):
        self.inputs = [False] * 16
        self.writes = []  # time, "coils" or "registers", address, values
        self.ignored_register = None
        self._transport, self._clock = transport, clock
        self._terminals = []
        self.connection = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        come_first(DEVICE, self._thread)
        self.start()

    def start(self):
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result(30)

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(30)

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for end in self._terminals:
            os.close(end)

    async def _start(self):
        def block(kind, value):
            return [SimData(0, count=64, values=value, datatype=kind)]

        blocks = *(block(DataType.BITS, False) for _ in range(2)), *(block(DataType.REGISTERS, 0) for _ in range(2))
        device = SimDevice(id=7, simdata=blocks, action=self._on_access)
        if self._transport == "tcp":
            self._server = ModbusTcpServer(device, address=("127.0.0.1", self.connection.get("tcp_port", 0)))
            await self._server.serve_forever(background=True)
            self.connection = {"host": "127.0.0.1", "tcp_port": self._server.transport.sockets[0].getsockname()[1]}
        else:
            if not self._terminals:
                self._bridge()
            self._server = ModbusSerialServer(device, port=os.ttyname(self._terminals[3]))
            await self._server.serve_forever(background=True)
            self.connection = {"port": os.ttyname(self._terminals[1]), "parity": "none"}
        self.connection["unit"] = 7

    async def _stop(self):
        await self._settle()  # asyncio leaks a connection that it is accepting as the server closes
        await self._server.shutdown()
        await self._settle()

    async def _settle(self):
        for _ in range(20):
            await asyncio.sleep(0)

    def _bridge(self):
        self._terminals = [*os.openpty(), *os.openpty()]
        for end in self._terminals:
            tty.setraw(end)
        one, _, other, _ = self._terminals
        self._loop.add_reader(one, lambda: os.write(other, os.read(one, 1024)))
        self._loop.add_reader(other, lambda: os.write(one, os.read(other, 1024)))

    async def _on_access(self, function, _start, address, _count, registers, values):
        if function == _READ_INPUTS:
            registers[0] = sum(level << at for at, level in enumerate(self.inputs))
        elif values is not None:
            self.writes.append(
                (self._clock(), "coils" if function == _WRITE_COILS else "registers", address, list(values))
            )
        elif function == _READ_REGISTERS and address == self.ignored_register:
            registers[address] = 0
