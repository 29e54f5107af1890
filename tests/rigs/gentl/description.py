"""The test camera's registers, and the GenICam XML that names them as features."""

import re
import uuid
from pathlib import Path

import numpy as np
from harvesters.util._pfnc import symbolics

from drivers.cameras.pixel_formats import FORMATS

_DEFINITION = re.search(r"typedef struct \{(.*?)\} Registers;", (Path(__file__).parent / "camera.h").read_text(), re.S)
REGISTERS = np.dtype(
    [
        (name, "<f8" if kind == "double" else "<i8", (int(count),) if count else ())
        for kind, name, count in re.findall(r"^ +(int64_t|double) (\w+)(?:\[(\d+)\])?;", _DEFINITION[1], re.M)
    ]
)
CODES = {name: code for code, name in symbolics.items() if name in FORMATS}  # not the driver's own

OFF_ON = {"Off": 0, "On": 1}
ENUMERATIONS = {
    "PixelFormat": CODES,
    "AcquisitionMode": {"Continuous": 0, "SingleFrame": 1},
    "ExposureAuto": {"Off": 0, "Continuous": 1},
    "TriggerSelector": {"FrameStart": 0, "LineStart": 1},
    "TriggerMode": OFF_ON,
    "TriggerSource": {"Software": 0, "Line0": 1, "Encoder0": 2},
    "TriggerActivation": {"RisingEdge": 0, "FallingEdge": 1},
    "ChunkSelector": {"Timestamp": 0},
}
BOOLEANS = {"EnAcquisitionFrameRate", "EnStatusLine", "MROI_Enable", "ChunkModeActive", "ChunkEnable"}
COMMANDS = {"AcquisitionStart", "AcquisitionStop", "TimestampLatch"}
READ_ONLY = {"PayloadSize", "DeviceTemperature", "Counter1_Value", "GevTimestampTickFrequency", "TimestampLatchValue"}
WRITE_ONLY = {"MotorShutter_PulseFwd", "MotorShutter_PulseRev"}
RANGES = {"MROI_Index": (0, 7), "ExposureTime": (1, 1e6), "BinningHorizontal": (1, 8), "BinningVertical": (1, 8)}
RANGES |= dict.fromkeys(WRITE_ONLY, (1, 255))
FEATURES = [name for name in REGISTERS.names if name[0].isupper()]

CHUNK = """<Port Name="Chunk"><ChunkID>7157</ChunkID></Port>
<IntReg Name="ChunkTimestamp"><Address>0</Address><Length>8</Length><AccessMode>RO</AccessMode><pPort>Chunk</pPort>
<Cachable>NoCache</Cachable><Sign>Signed</Sign><Endianess>LittleEndian</Endianess></IntReg>"""


def address_of(register):
    return REGISTERS.fields[register][1]


def describe(features=(), renamed=None):
    """`renamed` gives features and their entries the names that an older camera has for them."""
    listed = "".join(f"<pFeature>{name}</pFeature>" for name in features)
    versions = {"SchemaMajor": 1, "SchemaMinor": 1, "SchemaSubMinor": 0, "Major": 1, "Minor": 0, "SubMinor": 0}
    text = f"""<?xml version="1.0" encoding="utf-8"?>
<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" VendorName="inline" ModelName="Playback"
 StandardNameSpace="None" ProductGuid="{uuid.uuid4()}" VersionGuid="{uuid.uuid4()}"
 {" ".join(f'{name}Version="{number}"' for name, number in versions.items())}>
<Category Name="Root">{listed}</Category><Port Name="Device"/>
{CHUNK}{_register("fastest_hz")}
{"".join(_feature(name) + _register(name) for name in features)}
</RegisterDescription>"""
    return re.sub(r"\w+", lambda word: (renamed or {}).get(word[0], word[0]), text)


def _feature(name):
    value = f"<pValue>{name}Register</pValue>"
    if name in ENUMERATIONS:
        entries = ENUMERATIONS[name].items()
        kind, body = "Enumeration", "".join(f'<EnumEntry Name="{k}"><Value>{v}</Value></EnumEntry>' for k, v in entries)
        body += value
    elif name in COMMANDS:
        kind, body = "Command", f"{value}<CommandValue>1</CommandValue>"
    elif name in BOOLEANS:
        kind, body = "Boolean", value
    else:
        kind = "Float" if REGISTERS[name].kind == "f" else "Integer"
        body = value + ("<Min>{}</Min><Max>{}</Max>".format(*RANGES[name]) if name in RANGES else "")
        if name == "AcquisitionFrameRate":
            body += "<pMax>fastest_hzRegister</pMax>"
    return f'<{kind} Name="{name}">{body}</{kind}>\n'


def _register(name):
    kind, sign = ("FloatReg", "") if REGISTERS[name].kind == "f" else ("IntReg", "<Sign>Signed</Sign>")
    selector = "MROI_Index" if name.startswith("MROI") else "TriggerSelector"
    index = f'<pIndex Offset="8">{selector}Register</pIndex>' if REGISTERS[name].shape else ""
    access = "RO" if name in READ_ONLY else "WO" if name in WRITE_ONLY else "RW"
    cache = "NoCache" if index or name in ("PayloadSize", "fastest_hz") else "WriteThrough"
    return (
        f'<{kind} Name="{name}Register"><Address>{address_of(name)}</Address>{index}<Length>8</Length>'
        f"<AccessMode>{access}</AccessMode><pPort>Device</pPort><Cachable>{cache}</Cachable>{sign}"
        f"<Endianess>LittleEndian</Endianess></{kind}>\n"
    )
