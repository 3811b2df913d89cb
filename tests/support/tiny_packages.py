"""Pinning a build with the packages that the fixture `_tiny_packages` publishes."""

from pathlib import Path

from opwatch.builds import composing
from opwatch.pipeline.workspace import Workspace


def pin(text, *packages):
    return Workspace().pin(text, added=[composing.Wanted(packages, Path.cwd())])


def sources(build):
    return [each.source for each in build.additions]
