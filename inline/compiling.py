"""The decorators that make numba kernels and their parts."""

import gc
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

LONGEST_WAIT_S = 300.0  # for another process to compile a kernel
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}  # all but the two that assume away NaN and infinity
_compiled: Any = partial(numba.njit, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
_IMPORTS = re.compile(rb"^from (inline[\w.]*) import \(?\s*(\w+)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compiles on first use and caches on disk. A kernel releases the GIL and divides by zero as numpy does.

    Processes that need the same kernel wait for the first to compile it.
    """
    compiled = _compiled(cache=True, nogil=True)(function)
    index, compile_or_load = compiled._cache._cache_file, compiled.compile
    index._source_stamp = _stamp_of(Path(function.__code__.co_filename))

    def one_at_a_time(signature: Any) -> Any:
        with global_compiler_lock, FileLock(f"{index._index_path}.lock", LONGEST_WAIT_S), _no_collection():
            return compile_or_load(signature)

    def load(signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which takes longer than loading a stage's kernels."""
        rtsys.initialize(context)
        return compiled._cache._load_overload(signature, context)

    compiled.compile, compiled._cache.load_overload = one_at_a_time, load
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a kernel: always compiled into its caller, so that vectors stay in registers."""
    return cast(Function, _compiled(forceinline=True, no_cpython_wrapper=True)(function))


def routine(function: Function) -> Function:
    """A part of a kernel that makes no array, and so need not count references to any; nor need its steps.

    Counting takes atomic instructions, and each of those waits for all streamed stores to reach memory.
    """
    return cast(Function, _compiled(_nrt=False, no_cpython_wrapper=True)(function))


def exact(function: Function) -> Function:
    """A part of a kernel whose arithmetic is done just as it is written."""
    return cast(Function, _compiled(fastmath=False, no_cpython_wrapper=True)(function))


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting garbage would take a fifth of the time to compile."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def _stamp_of(source: Path) -> bytes:
    """A digest of a file and of those that its kernels can take steps or constants from.

    By itself numba looks only at a kernel's own file, and would go on running what another has since replaced.
    """
    text = source.read_bytes()
    digest = hashlib.sha256(text)
    for module, name in _IMPORTS.findall(text) if b"from inline.vectors" in text or source.stem == "vectors" else ():
        path = Path(__file__).parents[1].joinpath(*module.decode().split("."))
        digest.update(_stamp_of(path / f"{name.decode()}.py" if path.is_dir() else path.with_suffix(".py")))
    return digest.digest()
