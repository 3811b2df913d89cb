"""The frameworks that there are, and telling which one a name belongs to."""

from opwatch.frameworks.framework import Framework
from opwatch.frameworks.mxnet.framework import MXNet
from opwatch.frameworks.python.framework import Python
from opwatch.frameworks.torch.framework import PyTorch

DEFAULT: Framework = MXNet()
WITH_OPERATORS = (DEFAULT, PyTorch())
PLAIN: Framework = Python()  # stands in for the framework of a package that uses none
FRAMEWORKS: dict[str, Framework] = {each.name: each for each in (*WITH_OPERATORS, PLAIN)}


def of_flavor(flavor: str | None) -> Framework:
    return next((each for each in FRAMEWORKS.values() if flavor in each.flavors), DEFAULT)


def of_package(name: str) -> Framework | None:
    return next((each for each in FRAMEWORKS.values() if each.owns_package(name)), None)


def is_of_a_framework(package: str) -> bool:
    return of_package(package) is not None or any(package in each.parts for each in FRAMEWORKS.values())


def of_operator(written: str) -> Framework:
    """The default's operators need no prefix, so it is asked last."""
    return next((each for each in reversed(FRAMEWORKS.values()) if each.operator(written)), DEFAULT)
