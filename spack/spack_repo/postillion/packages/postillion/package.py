from __future__ import annotations

from pathlib import Path

from spack.package import (
    EnvironmentModifications,
    Executable,
    cache_extra_test_sources,
    depends_on,
    join_path,
    requires,
    run_after,
    variant,
    version,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage

CHECKOUT = Path(__file__).resolve().parents[5]
CONSUMER = "c_tests/package/consumer"


class Postillion(CMakePackage):
    """The communication layer for time-stepped parallel simulators: step
    exchanges, remote set and get, and partitioned transfer, on any MPI 3.1."""

    # The last commit of the checkout that holds this file.
    git = CHECKOUT.as_uri()
    version("head", git=git)

    # The stand-alone test compiles a program.
    test_requires_compiler = True

    variant("shared", default=True, description="Build shared libraries")
    variant("mpi", default=True, description="Use MPI, and not only serial contexts")
    variant("compat", default=True, when="+mpi", description="Run MPI 4 programs")
    variant("command", default=True, when="+mpi", description="Build the command")

    requires("platform=linux", msg="Postillion runs on Linux only")

    depends_on("mpi@3.1:", when="+mpi")
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.21:", type="build")
    depends_on("rust@1.88:", type="build")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("CARGO_HOME", join_path(self.stage.path, "cargo-home"))

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("POSTILLION_CARGO", self.spec["rust"].prefix.bin.cargo),
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define_from_variant("POSTILLION_MPI", "mpi"),
            self.define("POSTILLION_EXAMPLES", False),
            self.define("POSTILLION_TESTS", False),
        ]
        if self.spec.satisfies("+mpi"):
            arguments += [
                self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
                self.define_from_variant("POSTILLION_COMPAT", "compat"),
                self.define_from_variant("POSTILLION_COMMAND", "command"),
            ]
        return arguments

    @run_after("install")
    def keep_consumer(self) -> None:
        cache_extra_test_sources(self, [CONSUMER])

    def test_consumer(self) -> None:
        """build a program against the installed package, and run it"""
        source = join_path(self.test_suite.current_test_cache_dir, CONSUMER)
        build = join_path(source, "build")
        cmake = Executable(self.spec["cmake"].prefix.bin.cmake)
        cmake("-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        cmake("--build", build)
        # One rank needs no launcher, so this also works where only a scheduler may start jobs.
        output = Executable(join_path(build, "consumer"))(output=str)
        expected = "ring of 1: ok" if self.spec.satisfies("+mpi") else "serial: ok"
        assert expected in output, output
