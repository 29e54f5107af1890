"""python -m tools.benchmarks [NAME ...]: times our code and its peers in the same run, and prints the ratios."""

import importlib
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from llvmlite.binding import get_host_cpu_features

from inline.cli.options import JsonOption
from inline.cli.output import console, print_json
from tools.benchmarks.timing import Row

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
ONLY_AVX2 = {  # ONNX Runtime and scikit-learn-intelex have no such setting
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "FAISS_OPT_LEVEL": "avx2",
}


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="A module, or one function of it, such as classifiers.lda. Default: all.")
    ] = None,
    avx2: Annotated[bool, typer.Option("--avx2", help="Keep our kernels and the peers from using AVX-512.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Time the product against its peers. The exit status is 1 if a target is missed."""
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))  # before anything imports numpy
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    if get_host_cpu_features().get("avx512f"):  # the BLAS that comes with FAISS does not know the newer processors
        os.environ.update(ONLY_AVX2 if avx2 else {"OPENBLAS_CORETYPE": "SkylakeX"})
    rows = []
    for benchmark in _benchmarks(names or []):
        for row in benchmark():
            rows.append(row)
            if not as_json:
                _show(row)
    if as_json:
        print_json({"rows": [asdict(row) | {"ratio": row.ratio, "met": row.met} for row in rows]})
    raise typer.Exit(any(row.met is False for row in rows))


def _benchmarks(names: list[str]) -> list[Callable[[], Iterable[Row]]]:
    # Found without importing them, since each needs peers of its own.
    modules = [path.stem for path in sorted(Path(__file__).parent.glob("*.py")) if "\ndef rows(" in path.read_text()]

    def find(name: str) -> Callable[[], Iterable[Row]] | None:
        module, _, function = name.partition(".")
        found = importlib.import_module(f"{__package__}.{module}") if module in modules else None
        return getattr(found, function or "rows", None)

    for name in names:
        if not find(name):
            raise typer.BadParameter(f"there is no benchmark {name}; choose from {', '.join(modules)}")
    return [benchmark for name in names or modules if (benchmark := find(name))]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _show(row: Row) -> None:
    verdict = "" if row.ratio is None else f", {_figure(row.ratio)} × the best peer"
    if row.met is not None:
        target = row.bounds or f"{'at most ' * row.lower_is_better}{row.target:g} ×"
        verdict += f"; target {target}: {'met' if row.met else 'MISSED'}"
    console.print(f"{row.name}: {_figure(row.ours)} {row.unit}{verdict}")
    for peer, value in row.peers.items():
        console.print(f"    {peer}: {_figure(value)}")
    if row.note:
        console.print(f"    {row.note}")


if __name__ == "__main__":
    typer.run(main)
