"""Says which version of a library to install."""

from __future__ import annotations

from importlib import metadata

from stillflow.compat.libraries import Library, known_libraries

# Their current versions work, but they are installed under other names than they are imported by.
_DISTRIBUTIONS = {
    "Bio": "biopython",
    "PIL": "pillow",
    "absl": "absl-py",
    "cv2": "opencv-python",
    "distutils": "setuptools",
    "mpl_toolkits": "matplotlib",
    "pylab": "matplotlib",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def _command(library: Library) -> str:
    """Pinned libraries come without their dependencies, which would bring in TensorFlow and an old NumPy."""
    by_distribution = {each.distribution: each for each in known_libraries().values()}
    needs = [library.requirement, *library.needs]
    for need in needs:
        if inner := by_distribution.get(need.partition("==")[0]):
            needs += [each for each in inner.needs if each not in needs]
    pinned, others = ([each for each in needs if ("==" in each) is is_pinned] for is_pinned in (True, False))
    return f"`pip install --no-deps {' '.join(pinned)}`" + (f" and `pip install {' '.join(others)}`" if others else "")


def for_absent(name: str) -> str:
    """How to get a library that is not installed, if more is known than its name."""
    if library := known_libraries().get(name):
        return f" Version {library.versions[0]} is known to work: {_command(library)}."
    return f" Get it with `pip install {_DISTRIBUTIONS[name]}`." if name in _DISTRIBUTIONS else ""


def for_installed(name: str) -> str:
    """Names a better version of an installed library, if one is known."""
    library = known_libraries().get(name)
    installed = next(iter(metadata.distributions(name=library.distribution)), None) if library else None
    if library is None or installed is None or installed.version in library.versions:
        return ""
    return f" This is {library.distribution} {installed.version}.{for_absent(name)}"
