import shutil
import subprocess
import sys
from pathlib import Path

import inline

CALLER = """
from inline.scale import (
    scaled,
)
from inline.vectors import kernel

@kernel
def twice(value):
    return scaled(scaled(value))

print(twice(1), sum(twice.stats.cache_misses.values()))
"""
SCALE = "from inline.vectors import step\n\n@step\ndef scaled(value):\n    return {} * value\n"


def test_a_kernel_is_compiled_by_one_process_and_again_when_a_step_in_another_file_changes(tmp_path):
    (package := tmp_path / "inline").mkdir()
    for name in ("__init__", "compiling", "lanes", "vectors"):
        shutil.copy(Path(inline.__file__).with_stem(name), package)
    (tmp_path / "caller.py").write_text(CALLER)

    def run(factor, count):
        (package / "scale.py").write_text(SCALE.format(factor))
        command = [sys.executable, "-B", "caller.py"]
        processes = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) for _ in range(count)]
        return sorted(process.communicate()[0].strip() for process in processes)

    assert run(2, 2) == ["4 0", "4 1"]
    assert run(3, 1) == ["9 1"]
