"""Every kind of stage. The supervisor, the virtual-time line and the manual all follow this table."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inline.settings.line import Line


class Kind(NamedTuple):
    name: str
    maker: str  # module:class, imported only by the process that runs it
    sends_to: str | None = None
    per_camera: bool = False
    rings: tuple[str, ...] = ()
    priority: int = 0  # real-time; the nearer to the hardware and the lighter the work, the higher
    vital: bool = True  # the line cannot sort without it
    has_workers: bool = False
    reads: tuple[str, ...] = ()  # rings of which it is given every camera's
    overhears: str | None = None  # the stage whose input and verdicts it gets a copy of


STAGES = (
    Kind("camera", "inline.stages.camera:CameraStage", "assemble", True, ("raw", "tiles"), priority=44),
    Kind("assemble", "inline.stages.assemble:AssembleStage", "calibrate", priority=43),
    Kind(
        "calibrate",
        "inline.stages.calibrate:CalibrateStage",
        "classify",
        True,
        ("raw", "tiles"),
        priority=40,
        has_workers=True,
    ),
    Kind("classify", "inline.stages.classify:ClassifyStage", "grade", True, ("tiles",), priority=41, has_workers=True),
    Kind("grade", "inline.stages.grade:GradeStage", "reject", priority=42),
    Kind("reject", "inline.stages.reject:RejectStage", "grade", priority=46),
)
PLAYBACK = "inline.records.playback:PlaybackStage"  # in place of a camera that was recorded with its positions
RECORDS = Kind("records", "inline.records.keeper:KeeperStage", vital=False, reads=("previews",))
PICTURES = Kind(
    "pictures", "inline.records.pictures:PicturesStage", vital=False, reads=("raw", "previews"), overhears="grade"
)
GATEWAY = Kind("gateway", "inline.network.gateway:GatewayStage", vital=False)
SUPERVISOR_PRIORITY = 42


def readers_of(line: Line) -> list[Kind]:
    return [RECORDS, PICTURES, *[GATEWAY] * bool(line.network.ports)]


class Post(NamedTuple):
    """One process of a line."""

    name: str
    kind: Kind
    camera: int = 0


def posts_of(line: Line, kinds: Sequence[Kind] = STAGES) -> Iterator[Post]:
    for kind in kinds:
        if not kind.per_camera:
            yield Post(kind.name, kind)
            continue
        for camera, (name, mount) in enumerate(line.cameras.items()):
            plays = kind.name == "camera" and mount.device.kind == "replay" and mount.device.recorded
            own = kind._replace(maker=PLAYBACK) if plays else kind
            yield Post(f"{kind.name}:{name}" if len(line.cameras) > 1 else kind.name, own, camera)


def receivers_of(line: Line, sender: Post) -> list[Post]:
    """One, or one for each camera, of which a message goes to its own camera's."""
    return [
        post
        for post in posts_of(line)
        if post.kind.name == sender.kind.sends_to
        and (post.camera == sender.camera or not (sender.kind.per_camera and post.kind.per_camera))
    ]
