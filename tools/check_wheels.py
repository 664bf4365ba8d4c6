"""Checks that `pip install` needs no compiler on any platform that the README names. It asks the package index."""

import os
import subprocess
import sys
from pathlib import Path

PLATFORMS = {
    "Linux x86-64": "x86_64-manylinux_2_28",
    "Linux ARM64": "aarch64-manylinux_2_28",
    "macOS 13 x86-64": "x86_64-apple-darwin",
    "macOS 13 ARM64": "aarch64-apple-darwin",
    "Windows x86-64": "x86_64-pc-windows-msvc",
    "Windows ARM64": "aarch64-pc-windows-msvc",
}
WITHOUT_JAX = {"macOS 13 x86-64", "Windows ARM64"}
PYTHONS = "3.11", "3.12", "3.13", "3.14"


def resolved(platform, python, *words, given=None):
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
    return subprocess.run(
        [*command, "--python", sys.executable, "--python-platform", platform, "--python-version", python, *words],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": "13.0"},
        input=given,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def versions_as_wheels(platform, python, extras):
    """pip takes the newest version even if that must be built, so an older one's wheel does not count."""
    newest = resolved(platform, python, "pyproject.toml", *(f"--extra={each}" for each in extras))
    pins = resolved(platform, python, "--only-binary=:all:", "--no-deps", "-", given=newest)
    return dict(line.split("==") for line in pins.split())


def main():
    failures = 0
    for name, platform in PLATFORMS.items():
        for python in PYTHONS:
            try:
                versions = versions_as_wheels(platform, python, [] if name in WITHOUT_JAX else ["xla"])
                outcome = "ok: " + ", ".join(f"{each} {versions.get(each, 'none')}" for each in ("llvmlite", "jaxlib"))
            except subprocess.CalledProcessError as error:
                failures += 1
                outcome = f"FAILED\n{error.stderr}"
            print(f"{name:16} Python {python}  {outcome}", flush=True)
    return f"{failures} of them lack a wheel." if failures else 0


if __name__ == "__main__":
    sys.exit(main())
