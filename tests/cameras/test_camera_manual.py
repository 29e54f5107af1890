import re
import tomllib
from pathlib import Path

from drivers.cameras.pixel_formats import FORMATS
from drivers.cameras.settings import ImSpectorSettings, PrismSettings, Trigger

MANUAL = (Path(__file__).parents[2] / "docs" / "cameras.md").read_text(encoding="utf-8")


def test_every_key_and_format_is_described():
    names = [*ImSpectorSettings.model_fields, *PrismSettings.model_fields, *Trigger.model_fields, *FORMATS]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_the_example_is_valid(tmp_path):
    (tmp_path / "fx10.wls").write_text("\n".join(f"{400 + 1.25 * band} 5.5" for band in range(448)))
    cameras = tomllib.loads(re.search("```toml(.*?)```", MANUAL, re.S)[1])["cameras"]
    assert (
        ImSpectorSettings.model_validate(cameras["spectral"]["device"], context={"folder": tmp_path}).format().bands
        == 188
    )
    assert PrismSettings(**cameras["colour"]["device"]).frames_per_s == 9000 / 16
