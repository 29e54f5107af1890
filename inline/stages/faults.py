"""Every fault and alarm: its code, what the operator reads, and what it does to the line."""

from enum import Enum, StrEnum


class Consequence(StrEnum):
    ALARM = "alarm"  # sorting goes on
    FAULT = "fault"  # ready drops; clears by itself when its cause does
    LATCH = "latch"  # ready drops until it is acknowledged


class Fault(Enum):
    def __init__(self, code: int, consequence: Consequence, text: str, advice: str):
        self.code, self.consequence, self.text, self.advice = code, consequence, text, advice

    @property
    def key(self) -> str:
        return self.name.lower()

    # fmt: off
    STAGE_DOWN = (
        101, Consequence.FAULT, "A stage of the software has stopped, and is being restarted.",
        "Wait a few seconds. If it keeps happening, read the daemon's log.",
    )
    STAGE_FAILING = (
        102, Consequence.LATCH, "A stage of the software keeps stopping.",
        "Read the daemon's log for the cause, then acknowledge.",
    )
    OVERLOADED = (
        103, Consequence.FAULT, "The computer cannot keep up with the cameras.",
        "Stop other programs, slow the line, or use a faster model. `inline check` measures what it can hold.",
    )
    NO_REAL_TIME = (
        104, Consequence.ALARM, "The line runs without real-time priority, so other programs can delay it.",
        "Run it from the systemd unit, or set real_time = false to accept this.",
    )
    READER_DOWN = (
        105, Consequence.ALARM, "A process that sorting does not depend on has stopped, and is being restarted.",
        "Records or pictures may have a hole. If it keeps happening, read the daemon's log.",
    )
    DISK = (
        106, Consequence.ALARM, "The disk is full or slow, so something could not be stored.",
        "Free some space in the line's folder, or replace the disk.",
    )
    NOT_PINNED = (
        107, Consequence.ALARM, "The stages cannot run on the cores that the line file names.",
        "Correct `cores`, or let the service use those cores.",
    )
    RECORDING_LOST = (
        108, Consequence.ALARM, "A recording was lost, or cut short.",
        "Free some disk, lighten the computer's load, or record for less long.",
    )
    CAMERA_LOST = (
        201, Consequence.FAULT, "A camera is not delivering pictures.",
        "Check its power, cable and trigger. It reconnects by itself.",
    )
    LINES_LOST = (
        202, Consequence.ALARM, "Lines were lost. Short gaps are bridged, and longer ones blown clear.",
        "Check the camera's cable and network settings, and the computer's load.",
    )
    BELT_UNSEEN = (
        203, Consequence.FAULT, "More belt went unseen than can be blown clear.",
        "Check the camera's cable and network settings, and the computer's load.",
    )
    LAMP = (
        204, Consequence.FAULT, "The picture is much darker or brighter than its references.",
        "Check the lamp, the shutter and the window. After changing a lamp, take new references.",
    )
    PICTURE_FROZEN = (
        205, Consequence.FAULT, "A camera keeps sending the same picture.",
        "Switch the camera off and on.",
    )
    NO_REFERENCES = (
        206, Consequence.FAULT, "A camera has no usable references.",
        "In standby, take the dark, white and belt references.",
    )
    STREAK = (
        207, Consequence.ALARM, "A streak along the belt does not end.",
        "Clean the window and the belt at the place named, and look for stuck product.",
    )
    FRAMES_DAMAGED = (
        208, Consequence.ALARM, "A camera has sent damaged frames, which count as lost lines.",
        "Check the camera's cable and network settings. docs/cameras.md explains each message.",
    )
    ENCODER_DEAD = (
        301, Consequence.FAULT, "The encoder says that the belt stands, but it is moving.",
        "Check the encoder's wheel, coupling and cable.",
    )
    BELT_TOO_FAST = (
        302, Consequence.FAULT, "The belt runs faster than the line file allows.",
        "Slow the belt, or check encoder_counts_per_mm.",
    )
    CONTROLLER_LOST = (
        401, Consequence.FAULT, "A valve controller is not answering.",
        "Check its power and cable. It reconnects by itself.",
    )
    PERMIT_OPEN = (
        402, Consequence.FAULT, "The permit input has opened, and every valve is shut.",
        "Close the guard or release the stop, then start the line.",
    )
    NO_AIR = (
        403, Consequence.FAULT, "Air pressure is lost.",
        "Check the compressor, the air dump and the pressure switch.",
    )
    ESCAPED = (
        404, Consequence.ALARM, "A shot was not fired, and its piece has passed.",
        "If it was late, lighten the computer's load. If valves hit their limits, feed less or better product.",
    )
    VALVE_STRAINED = (
        405, Consequence.ALARM, "Shots ask more of a valve than its limits allow, so ready is low while they pass.",
        "Feed less or better product. On a slow belt, raise longest_on_ms if the valves bear it.",
    )
    EJECTED_SHARE = (
        501, Consequence.ALARM, "The share of pieces ejected is outside the recipe's range.",
        "Look at the product, at the window at the place named, and at whether the right recipe is chosen.",
    )
    CHANGE_REFUSED = (
        502, Consequence.ALARM, "A new recipe or model was refused, and the old one is still sorting.",
        "Correct the file and send it again, or acknowledge.",
    )
    NO_RECIPE = (
        503, Consequence.FAULT, "The line has no usable recipe and models.",
        "Train a model, name it in a recipe, and send the recipe to the line.",
    )
    # fmt: on
