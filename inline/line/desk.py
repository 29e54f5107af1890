"""Takes requests on the control socket, and carries them out."""

import asyncio
import logging
import pwd
import signal
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

import msgspec
import zmq
import zmq.asyncio

from inline.alignment.trains import outlet_named
from inline.errors import InputError
from inline.line import control
from inline.line.control import AnyRequest, Reply
from inline.line.sockets import CONTROL, address_in
from inline.line.state import State
from inline.line.supervisor import REMEMBER_S, Supervisor
from inline.records.orders import Record
from inline.records.reading import tidy
from inline.stages.faults import Fault
from inline.stages.messages import Fire

log = logging.getLogger("inline")

MOST_WAITING = 32
TEST_SHOT_MS, SWEEP_EVERY_MS = 20.0, 200.0
LOT_STORED_S, READER_START_S, WRITING_S = 3.0, 20.0, 120.0
SETTLE_S = 0.15  # for the stages to report on what they were told


def _referencing() -> Any:
    """Imported in the background when it is first needed, since it brings the kernels with it."""
    return import_module("inline.line.referencing")


def _user_of(frame: zmq.Frame) -> str:
    """As the kernel says: the address of a local peer ends in its user, group and process."""
    user = int(str(frame.get("Peer-Address")).split(":")[-3])
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return f"user {user}"


class Desk:
    def __init__(self, supervisor: Supervisor, resources: ExitStack):
        self._supervisor = supervisor
        self._socket = resources.enter_context(supervisor.context.socket(zmq.ROUTER))
        self._socket.maxmsgsize, self._socket.rcvhwm = control.LARGEST_FRAME_BYTES, MOST_WAITING
        self._socket.bind(resources.enter_context(address_in(supervisor.folder, CONTROL)))
        self._one_change_at_a_time = asyncio.Lock()
        self._wishes = 0
        self._tasks: set[asyncio.Task[Any]] = set()

    async def serve(self) -> None:
        loop, reread = asyncio.get_running_loop(), control.UseRecipe()
        loop.add_signal_handler(signal.SIGHUP, lambda: self._begin(self.carry_out(reread, "SIGHUP")))
        try:
            while True:
                *frames, content = await self._socket.recv_multipart(copy=False)
                route = [frame.bytes for frame in frames]
                if len(self._tasks) < MOST_WAITING:
                    self._begin(self._answer(route, content))
                else:
                    await self._reply(route, Reply(False, error=f"{MOST_WAITING} requests are waiting already"))
                await asyncio.sleep(0)  # a flood of requests must not keep the supervisor from its stages
        finally:
            for task in self._tasks:
                task.cancel()

    def _begin(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, route: list[bytes], content: zmq.Frame) -> None:
        try:
            reply = await self.carry_out(control.decode_request(content.bytes), _user_of(content))
        except InputError as error:
            reply = Reply(False, error=str(error))
        await self._reply(route, reply)

    async def _reply(self, route: list[bytes], reply: Reply) -> None:
        await self._socket.send_multipart([*route, msgspec.json.encode(reply)])

    async def carry_out(self, request: AnyRequest, user: str) -> Reply:
        if isinstance(request, control.GetStatus):
            return Reply(True, self._supervisor.status())
        try:
            reply = Reply(True, await self._do(request))
        except (InputError, OSError, ValueError) as error:
            reply = Reply(False, error=str(error) or "the line did not finish that in time")
        except Exception as error:
            log.exception("A request has failed.")
            reply = Reply(False, error=repr(error))
        who = user if request.by in ("", user) else f"{tidy(request.by)} (as {user})"
        log.info("%s asked %s: %s", user, msgspec.json.encode(request).decode(), reply.error or "done")
        self._supervisor.publish("change", {"who": who, "request": request, **msgspec.structs.asdict(reply)})
        if isinstance(request, control.OpenLot):
            await self._supervisor.journal.flush(LOT_STORED_S)  # so that a report on it can follow at once
        return reply

    async def _do(self, request: AnyRequest) -> Any:
        match request:
            case control.StopSorting():
                return await self._want(State.STANDBY)
            case control.Clean():
                return await self._want(State.CLEANING)
            case control.StartSorting():
                return await self._start()
            case control.TakeReference():
                async with self._one_change_at_a_time:
                    return await self._take_reference(request)
            case control.Acknowledge():
                return await self._acknowledge()
            case control.UseRecipe():
                async with self._one_change_at_a_time:
                    return await self._use_recipe(request.path)
            case control.FireValves():
                return await self._fire(request)
            case control.MarkSheet():
                marking = await self._supervisor.in_background(lambda: import_module("inline.line.marking"))
                return await marking.mark_sheet(self._supervisor, request)
            case control.OpenLot():
                return await self._open_lot(request)
            case control.RecordLines():
                return await self._record(request)

    async def _open_lot(self, request: control.OpenLot) -> dict[str, Any]:
        inventory = self._supervisor.inventory
        name, product, choices = tidy(request.name or ""), tidy(request.product or ""), inventory.choices
        if request.name is not None and not name:
            raise InputError("a lot needs a name")
        if not name and not choices.lot:
            raise InputError("no lot is open")
        closed = choices.lot if choices.lot != name else ""
        usual = choices.product if name == choices.lot else inventory.recipe_summary.get("name", "")
        choices.lot, choices.product = name, (product or usual) if name else ""
        self._supervisor.journal.change_lot(name)
        result = {"lot": name or None, "product": choices.product or None, "closed": closed or None}
        await self._remember()
        return result

    async def _record(self, request: control.RecordLines) -> Any:
        pictures = self._supervisor.crew.one("pictures")
        with suppress(TimeoutError):
            async with asyncio.timeout(READER_START_S):
                while not pictures.report:
                    await asyncio.sleep(0.02)
        return await pictures.order(Record(request.seconds, request.ejections), (request.seconds or 0) + WRITING_S)

    async def _start(self) -> dict[str, Any]:
        supervisor, choices = self._supervisor, self._supervisor.inventory.choices
        if choices.washed:
            wishes = self._wishes
            referencing = await supervisor.in_background(_referencing)
            async with self._one_change_at_a_time:
                if choices.washed:  # unless an earlier start has just checked it
                    await referencing.require_clean(supervisor)
                if wishes != self._wishes:
                    raise InputError("someone stopped the line while it was being checked")
                choices.washed = False
        return await self._want(State.SORTING)

    async def _take_reference(self, request: control.TakeReference) -> dict[str, Any]:
        """A line that is sorting stands by meanwhile."""
        supervisor, line = self._supervisor, self._supervisor.file.line
        if request.camera is not None:
            line.camera_named(request.camera)
        referencing = await supervisor.in_background(_referencing)
        supervisor.machine.paused = True
        try:
            supervisor.arm()
            chosen = [request.camera] if request.camera else line.cameras
            return {camera: await referencing.take_reference(supervisor, camera, request.kind) for camera in chosen}
        finally:
            supervisor.machine.paused = False

    async def _want(self, state: State) -> dict[str, Any]:
        supervisor = self._supervisor
        supervisor.machine.wanted = supervisor.inventory.choices.state = state
        supervisor.inventory.choices.washed |= state == State.CLEANING
        self._wishes += state != State.SORTING
        supervisor.arm(deliberate=state == State.SORTING)
        await self._remember()
        await asyncio.sleep(SETTLE_S)
        if supervisor.machine.wanted == State.SORTING:
            supervisor.machine.start()
        return self._outcome()

    async def _acknowledge(self) -> dict[str, Any]:
        self._supervisor.machine.acknowledge()
        for child in self._supervisor.crew.children:
            child.forgive()
        return self._outcome()

    def _outcome(self) -> dict[str, Any]:
        self._supervisor.tick()
        status = self._supervisor.status()
        return {"state": status.state, "faults": status.faults}

    async def _use_recipe(self, given: str | None) -> dict[str, Any]:
        supervisor, inventory = self._supervisor, self._supervisor.inventory
        path = supervisor.file.path.parent / given if given else inventory.recipe_path()
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file")
            setup = await supervisor.in_background(lambda: inventory.read_setup(path))
            from_mm = await supervisor.crew.change(setup)
        except (InputError, OSError, ValueError) as error:
            supervisor.machine.latch(Fault.CHANGE_REFUSED, str(error))
            raise
        supervisor.machine.release(Fault.CHANGE_REFUSED)
        inventory.adopt(setup)
        inventory.choose_recipe(path)
        await self._remember()
        return {"recipe": inventory.recipe_summary, "from_mm": from_mm}

    async def _remember(self) -> None:
        """A failure is the supervisor's to announce."""
        with suppress(InputError, OSError):
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._supervisor.remember())), REMEMBER_S)

    async def _fire(self, request: control.FireValves) -> dict[str, Any]:
        supervisor, line = self._supervisor, self._supervisor.file.line
        name = outlet_named(line, request.outlet)
        outlet = line.outlets[name]
        valves = range(outlet.first_valve, outlet.first_valve + outlet.valves)
        if request.valve not in (None, *valves):
            raise InputError(f"outlet {name} has valves {valves[0]} to {valves[-1]}")
        controller = outlet.controller or line.main_controller
        on_ms = request.on_ms or max(TEST_SHOT_MS, outlet.least_on_ms)
        if on_ms > (longest_ms := line.controllers[controller].longest_pulse_ms):
            raise InputError(f"a pulse may last {longest_ms:g} ms at most")

        chosen = (
            [valve for valve in valves if valve not in outlet.disabled] if request.valve is None else [request.valve]
        )
        counts, every_ms = supervisor.tally.counts, on_ms + SWEEP_EVERY_MS
        fired, unfired = counts["test_shots/fired"], counts["test_shots/unfired"]
        await supervisor.crew.one("reject").order(Fire(controller, chosen, on_ms, every_ms))
        async with asyncio.timeout(len(chosen) * every_ms / 1000 + 5):
            while counts["test_shots/fired"] + counts["test_shots/unfired"] < fired + unfired + len(chosen):
                await asyncio.sleep(0.02)
        if missed := counts["test_shots/unfired"] - unfired:
            raise InputError(
                f"{missed} of {len(chosen)} test shots were not fired; check the permit and maintenance inputs"
            )
        return {"outlet": name, "valves": chosen, "on_ms": on_ms}
