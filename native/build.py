"""Declares the C extension. setup.py builds it; after editing C, run `pip install -e .` again."""

from pathlib import Path

from cffi import FFI

FOLDER = Path("native")  # setuptools wants paths relative to the project

builder = FFI()
for part in ("mission", "puma", "watch", "benchmarks"):
    builder.cdef((Path(__file__).parent / part / "api.h").read_text())
builder.set_source(
    "native._kernels",
    '#include "benchmarks/benchmarks.h"\n#include "watch/watch.h"',
    sources=sorted(map(str, FOLDER.rglob("*.c"))),
    depends=sorted(map(str, FOLDER.rglob("*.h"))),
    include_dirs=[str(FOLDER)],
    libraries=["m", "pthread"],
    # Without fused multiply-adds, every instruction set gives the same bits.
    extra_compile_args=["-std=c11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"],
)
