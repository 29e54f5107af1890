"""The manual says what the tables say."""

import re
import tomllib
from pathlib import Path
from typing import get_args

from inline.line.control import AnyRequest
from inline.line.status import Status
from inline.line.telemetry import TOPICS
from inline.network.metrics import METRICS
from inline.network.modbus import REGISTERS
from inline.records.database import SCHEMA
from inline.settings.operation import Keeping, ModbusMap, Network
from inline.simulation.plant import Witnessed
from inline.stages.events import Event
from inline.stages.faults import Fault

ROOT = Path(__file__).parents[2]


def table(page, first_heading):
    text = (ROOT / "docs" / page).read_text().split(f"| {first_heading} |")[1].split("\n\n")[0]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in text.splitlines()[2:]]


def keys(cell):
    return re.findall("`(.*?)`", cell)


def test_every_fault_is_listed_and_can_be_raised():
    faults = sorted(Fault, key=lambda fault: fault.code)
    assert len({fault.code for fault in faults}) == len(faults)
    assert table("faults.md", "Code") == [[str(f.code), f"`{f.key}`", f.consequence, f.text, f.advice] for f in faults]
    source = "".join(path.read_text() for path in (ROOT / "inline").rglob("*.py"))
    assert set(re.findall(r"\bFault\.([A-Z_]+)", source)) == {fault.name for fault in Fault}


def test_every_topic_is_listed_with_its_keys():
    rows = {keys(topic)[0]: (when, keys(data)) for topic, when, data in table("telemetry.md", "Topic")}
    assert {topic: when for topic, (when, _) in rows.items()} == TOPICS
    for event in {*Event.__subclasses__(), Witnessed}:
        assert rows[event.__struct_config__.tag][1] == list(event.__struct_fields__)
    assert {key for row in table("telemetry.md", "`status` key") for key in keys(row[0])} == {*Status.__struct_fields__}


def test_every_request_metric_and_register_is_listed():
    requests = {one.__struct_config__.tag: {*one.__struct_fields__} - {"by"} for one in get_args(AnyRequest)}
    assert {keys(action)[0]: {*keys(given)} for action, given, _ in table("telemetry.md", "`action`")} == requests
    metrics = [[name, one.label or "", one.meaning] for name, one in METRICS.items()]
    assert [[cell.strip("`") for cell in row] for row in table("telemetry.md", "Metric")] == metrics
    assert table("telemetry.md", "Address") == [[str(at), str(one.words), one.meaning] for at, one in REGISTERS.items()]


def test_the_settings_and_tables_of_the_records_and_the_network_are_listed():
    rows = table("operating.md", "`[records]` key")
    listed = tomllib.loads("\n".join(f"{key} = {value}".replace("`", "") for key, value, _ in rows))
    assert listed == Keeping().model_dump()
    assert {keys(row[0])[0] for row in table("operating.md", "Table")} == {*re.findall(r"TABLE (\w+)", SCHEMA)}
    example = tomllib.loads(re.search("```toml\n(.*?)```", (ROOT / "docs/telemetry.md").read_text(), re.DOTALL)[1])
    network = Network(**example["network"])
    assert (network.model_fields_set, network.modbus.model_fields_set) == (
        {*Network.model_fields},
        {*ModbusMap.model_fields},
    )
    assert not Network().ports
    assert Network().address.is_loopback
