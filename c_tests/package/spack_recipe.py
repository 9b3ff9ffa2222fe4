"""Runs the Spack package's own code, on stand-ins for the few parts of Spack that it uses.

spack_recipe.py arguments VARIANTS   prints cmake_args(), one a line
spack_recipe.py test VARIANTS PREFIX runs the stand-alone test on that install
"""

from __future__ import annotations

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

SOURCE = Path(os.environ["SOURCE_DIR"])


class Spec(dict[str, Any]):
    variants = ""

    def satisfies(self, variant: str) -> bool:
        return variant in self.variants


class CMakePackage:
    spec: Spec

    def define(self, name: str, value: str | bool) -> str:
        if isinstance(value, bool):
            return f"-D{name}:BOOL={'ON' if value else 'OFF'}"
        return f"-D{name}:STRING={value}"

    def define_from_variant(self, name: str, variant: str) -> str:
        assert variant in self.spec.variants, f"there is no variant {variant}"
        return self.define(name, self.spec.satisfies(f"+{variant}"))


def executable(path: str) -> Callable[..., str]:
    def run(*arguments: str, output: type | None = None) -> str:
        return subprocess.check_output([path, *arguments], text=True, timeout=120)

    return run


def cache_sources(package: Any, paths: list[str]) -> None:
    for path in paths:
        cache = Path(package.test_suite.current_test_cache_dir)
        shutil.copytree(SOURCE / path, cache / path)


def load(variants: str) -> Any:
    sys.modules["spack.package"] = MagicMock(
        Executable=executable,
        cache_extra_test_sources=cache_sources,
        join_path=os.path.join,
        run_after=lambda phase: lambda method: method,
    )
    sys.modules["spack_repo.builtin.build_systems.cmake"] = MagicMock(
        CMakePackage=CMakePackage
    )
    recipe = SOURCE / "spack/spack_repo/postillion/packages/postillion/package.py"
    package = runpy.run_path(str(recipe))["Postillion"]()
    assert package.git == SOURCE.resolve().as_uri(), package.git

    tools = SimpleNamespace(cargo=shutil.which("cargo"), cmake=shutil.which("cmake"))
    provider = SimpleNamespace(prefix=SimpleNamespace(bin=tools))
    package.spec = Spec(rust=provider, cmake=provider)
    package.spec.variants = variants
    if "+mpi" in variants:
        package.spec["mpi"] = SimpleNamespace(mpicc=os.environ["MPICC"])
    return package


def main(action: str, variants: str, prefix: str = "") -> None:
    package = load(variants)
    if action == "arguments":
        print(*package.cmake_args(), sep="\n")
        return
    with tempfile.TemporaryDirectory() as cache:
        package.prefix = prefix
        package.test_suite = SimpleNamespace(current_test_cache_dir=cache)
        package.keep_consumer()
        package.test_consumer()


if __name__ == "__main__":
    main(*sys.argv[1:])
