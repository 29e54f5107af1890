"""The network's services, on loopback."""

import json
import random
import shutil
import socket
import stat
from contextlib import suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families
from pymodbus.client import ModbusTcpClient

from inline.errors import InputError
from inline.line.control import StopSorting
from inline.network.keys import ask_remotely, read_key
from tests.rigs.commands import inline
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up, eventually, free_ports, names, unhurried

pytestmark = pytest.mark.lengthy
HOST, NAME = "127.0.0.1", 'Line "7" <script>\\'


@pytest.fixture(scope="module")
def line(starter, tmp_path_factory):
    folder = shutil.copytree(starter, tmp_path_factory.mktemp("network") / "line")
    shutil.copy(folder / "recipe.toml", folder / "other.toml")
    edit(folder / "other.toml", {"name": "Other"})
    ports = dict(zip(("telemetry", "control", "metrics", "modbus"), free_ports(4), strict=True))
    modbus = {"port": ports["modbus"], "writers": [HOST], "recipes": ["recipe.toml", "other.toml", "missing.toml"]}
    network = {f"{name}_port": port for name, port in ports.items() if name != "modbus"} | {"modbus": modbus}
    with (
        socket.create_server((HOST, ports["metrics"])) as taken,
        running(unhurried(folder, {"name": NAME, "network": network})) as daemon,
    ):
        blocked = daemon.wait_for(lambda now: now["ready"] and "reader_down" in names(now["alarms"]), 240)
        taken.close()
        gateway = daemon.wait_for(lambda now: all_up(now) and now["pieces"] > 5, 240)["readers"][-1]
        yield SimpleNamespace(daemon=daemon, blocked=blocked, key=folder / "line.state/control.key", **ports)
        assert daemon.ask("status")["readers"][-1] == gateway
        assert "Traceback" not in daemon.log


def test_a_port_that_is_taken_is_an_alarm_until_it_is_free_and_the_line_sorts(line):
    assert any("already in use" in alarm["detail"] for alarm in line.blocked["alarms"])
    assert "reader_down" not in names(line.daemon.ask("status")["alarms"])


def test_a_late_subscriber_gets_the_state_in_sequence(line):
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.linger, subscriber.rcvtimeo = 0, 30_000
        subscriber.connect(f"tcp://{HOST}:{line.telemetry}")
        subscriber.subscribe("status")
        first, second = (json.loads(subscriber.recv_multipart()[1]) for _ in range(2))
    assert (first["version"], first["data"]["line"], second["sequence"] - first["sequence"]) == (1, NAME, 1)


def test_prometheus_reads_the_counters(line):
    def scrape():
        connection = HTTPConnection(HOST, line.metrics, timeout=30)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def states(samples):
        return [one.labels["state"] for one in samples if one.name == "inline_state" and one.value]

    samples = eventually(lambda: states(found := scrape()) == ["sorting"] and found)
    assert {sample.labels["line"] for sample in samples} == {NAME}
    pieces = sum(one.value for one in samples if one.name == "inline_pieces_total")
    assert 0 < pieces <= line.daemon.ask("status")["pieces"]


def test_control_needs_the_key(line, tmp_path, monkeypatch):
    place = f"{HOST}:{line.control}"
    assert stat.S_IMODE(line.key.stat().st_mode) == 0o600
    (copy := tmp_path / "copied.key").write_text(line.key.read_text().strip() + "\r\n", "utf-8-sig")
    inline("ctl", "--key", copy, place, "lot", "remote")
    assert json.loads(inline("status", "--key", copy, place, "--json").stdout)["lot"]["name"] == "remote"
    assert f"with the key, from {HOST}" in line.daemon.heard("change")[-1]["who"]
    assert "in the line's folder" in inline("ctl", "--key", copy, place, "recipe", "../x.toml", refused=True).stderr

    copy.write_text("secret")
    with pytest.raises(InputError, match="is not a key"):
        ask_remotely(place, copy, StopSorting())
    copy.write_bytes(zmq.curve_keypair()[1])
    monkeypatch.setattr("inline.network.keys.CONNECT_MS", 1000)
    with pytest.raises(InputError, match="accepts this key"):
        ask_remotely(place, copy, StopSorting())
    with zmq.Context() as context, context.socket(zmq.REQ) as plain, context.socket(zmq.REQ) as stranger:
        stranger.curve_serverkey = read_key(line.key)[0]
        stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
        for client in (plain, stranger):
            client.linger = 0
            client.connect(f"tcp://{place}")
            client.send(b'{"action": "stop"}')
        assert not stranger.poll(1000)
        assert not plain.poll(0)
    line.daemon.wait_until_ready()
    assert "stop" not in [change["request"]["action"] for change in line.daemon.heard("change")]


def test_a_plc_reads_the_state_and_chooses_a_recipe(line):
    with ModbusTcpClient(HOST, port=line.modbus, timeout=30) as plc:

        def read(address, count=1):
            return plc.read_holding_registers(address, count=count).registers

        eventually(lambda: read(0) + read(2, 3) + read(7, 2) == [1, 2, 1, 0, 1, 0])
        high, low = plc.read_input_registers(10, count=2).registers
        assert 0 < high << 16 | low <= line.daemon.ask("status")["lines"]
        for _ in range(3):
            assert not plc.write_register(100, 2).isError()
        eventually(lambda: read(7, 2) == [2, 2])
        assert line.daemon.ask("status")["recipe"]["name"] == "Other"
        assert sum(f"Modbus from {HOST}" in change["who"] for change in line.daemon.heard("change")) == 1

        assert (line.daemon.file.path.with_suffix(".state") / "modbus-choice").read_text() == "2"

        assert not plc.write_registers(100, [3]).isError()
        eventually(lambda: read(6, 3) == [1, 2, 3])
        refusals = plc.write_register(100, 4), plc.write_register(2, 1), plc.write_coil(0, True)
        assert [answer.exception_code for answer in refusals] == [3, 2, 1]

    with ModbusTcpClient(HOST, port=line.modbus, timeout=30, source_address=("127.0.0.2", 0)) as unlisted:
        assert unlisted.write_register(100, 1).exception_code == 1
        assert unlisted.read_holding_registers(100).registers == [3]


def test_nonsense_on_the_modbus_port_does_no_harm(line):
    generator = random.Random(3)
    for _ in range(300):
        body = bytes([generator.choice([3, 4, 6, 16, 200])]) + generator.randbytes(
            generator.choice([0, 1, 4, 4, 7, 200])
        )
        frame = b"\0\1\0\0" + (len(body) + 1).to_bytes(2) + b"\1" + body
        with socket.create_connection((HOST, line.modbus), 30) as client, suppress(ConnectionError):
            client.sendall(frame if (framed := generator.random() < 0.8) else generator.randbytes(20))
            client.shutdown(socket.SHUT_WR)
            answer = client.recv(300)
            assert not framed or answer[7] & 0x7F == body[0] & 0x7F
    with ModbusTcpClient(HOST, port=line.modbus, timeout=30) as plc:
        assert plc.read_holding_registers(0).registers == [1]
