"""Packages that are installed on top of a build: naming them exactly, building their wheels, and installing them."""
