"""Where this host gets its packages, by pip's and conda's own settings. uv and rattler read neither."""

import configparser
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import platformdirs
import yaml

from opwatch.credentials import without_credentials
from opwatch.errors import InputError

CHANNEL = "conda-forge"
MAX_CAUSE = 600
_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_UV_INDEX_SETTING = re.compile(r"^\s*(\[\[index\]\]|(index|index-url|extra-index-url)\s*=)", re.MULTILINE)
_BEST_OF_ALL = "unsafe-best-match"  # pip takes the best version of all its indexes
# pip's settings that add to a list: uv's variable for each, and what parts its entries.
_LISTS = {
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
}
_IS_ON = ("1", "y", "yes", "t", "true", "on")


class UvSettings(NamedTuple):
    """An address may hold a password, so it goes in a variable. Any user of the host can read a flag."""

    variables: dict[str, str]
    flags: list[str]


def for_uv(indexes: Iterable[tuple[str, str]] = ()) -> UvSettings:
    """pip's settings, as uv takes them. Where uv has an index of its own, pip's indexes are left out.

    `indexes` are more of pip's settings, by name, as a requirements file gives them.
    """
    variables, flags = _of_this_host()
    variables = {**{name: value for name, value in variables.items() if value}, **os.environ}
    for name, value in indexes:
        value = os.path.expandvars(value)
        if unset := re.search(r"\$\{\w+\}", value):
            raise InputError(f"The address of a package index needs {unset[0]}, which is not set. Set it.")
        if name == "index-url":
            variables.pop("UV_DEFAULT_INDEX", None)
            variables["UV_INDEX_URL"] = value
        elif name in _LISTS:
            variable, separator = _LISTS[name]
            variables[variable] = separator.join(filter(None, [variables.get(variable), value]))
        elif name == "pre":
            variables["UV_PRERELEASE"] = "allow"
        elif name == "no-index":
            flags = ["--no-index"]
        if name == "extra-index-url":
            variables.setdefault("UV_INDEX_STRATEGY", _BEST_OF_ALL)
    return UvSettings(variables, flags)


def _of_this_host() -> UvSettings:
    pip = _pip_settings()
    variables = {
        "SSL_CERT_FILE": os.path.expanduser(pip.get("cert", "")),
        "SSL_CLIENT_CERT": os.path.expanduser(pip.get("client-cert", "")),
        "ALL_PROXY": pip.get("proxy", ""),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
    }
    if pip.get("keyring-provider") in ("import", "subprocess"):
        variables["UV_KEYRING_PROVIDER"] = "subprocess"
    flags = []
    if not _uv_has_index():
        variables["UV_INDEX_URL"] = pip.get("index-url", "")
        variables["UV_EXTRA_INDEX_URL"] = " ".join(_present(pip.get("extra-index-url", "")))
        variables["UV_FIND_LINKS"] = ",".join(_present(pip.get("find-links", "")))
        if variables["UV_EXTRA_INDEX_URL"]:
            variables["UV_INDEX_STRATEGY"] = _BEST_OF_ALL
        if pip.get("no-index", "").lower() in _IS_ON:
            flags.append("--no-index")
    return UvSettings(variables, flags)


def for_rattler() -> dict[str, str]:
    """The variables of the process that talks to conda-forge: the channel's address, certificates and proxies."""
    conda = _conda_settings()
    variables = {}
    verifying = conda.get("ssl_verify")
    if isinstance(verifying, str) and os.path.isfile(os.path.expanduser(verifying)):
        variables["SSL_CERT_FILE"] = os.path.expanduser(verifying)
    for scheme in ("http", "https"):
        if proxy := _table(conda, "proxy_servers").get(scheme):
            variables[f"{scheme.upper()}_PROXY"] = os.path.expandvars(str(proxy))
    return {**variables, **os.environ, "OPWATCH_CONDA_CHANNEL": os.path.expandvars(_channel(conda))}


def cause_in(printed: str) -> str:
    """An installer's error on one line. An address keeps only its host and last part, since a token can be any part."""
    line = " ".join(re.sub(r"[^\x20-\x7e]", " ", printed).split())
    return without_credentials(re.sub(r"\bhttps?://[^\s`'\"()]+", _shortened, line))[:MAX_CAUSE].rstrip(".")


def _shortened(address: re.Match[str]) -> str:
    scheme, _, rest = address[0].partition("://")
    host, *path = re.sub(r"[?#].*", "", rest.rpartition("@")[2]).rstrip("/").split("/")
    if len(path) < 2:
        return f"{scheme}://{host}"
    return f"{scheme}://{host}/.../{path[-1]}"


def _pip_settings() -> dict[str, str]:
    """Those of `pip install`: its files in its own order, and then its variables."""
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:  # its text quotes the line, which may hold a password
            raise InputError(f"{path} is not a file of pip's settings ({type(error).__name__}). Correct it.") from None
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            settings.update({name.replace("_", "-"): value for name, value in parser.items(section)})
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            settings[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    return settings


def _pip_files() -> list[Path]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    paths = [*(folder / "pip/pip.conf" for folder in _system_folders()), Path("/etc/pip.conf")]
    if not os.path.exists(named):
        paths += [Path.home() / ".pip/pip.conf", platformdirs.user_config_path() / "pip/pip.conf"]
    paths.append(Path(sys.prefix, "pip.conf"))
    if named:
        paths.append(Path(named))
    return paths


def _system_folders() -> list[Path]:
    return [Path(folder) for folder in platformdirs.site_config_dir(multipath=True).split(os.pathsep)]


def _uv_has_index() -> bool:
    if any(map(os.environ.get, _UV_INDEX_VARIABLES)):
        return True
    paths = [folder / "uv/uv.toml" for folder in (platformdirs.user_config_path(), *_system_folders(), Path("/etc"))]
    if named := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(named)]
    return any(_UV_INDEX_SETTING.search(path.read_text(errors="replace")) for path in paths if _is_readable(path))


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _present(places: str) -> list[str]:
    """The addresses, and those folders that exist. pip passes over a missing one, and uv would fail."""
    found = []
    for place in places.split():
        folder = os.path.expanduser(place.removeprefix("file://"))
        if "://" in folder:
            found.append(place)
        elif os.path.exists(folder):
            found.append(os.path.abspath(folder))
    return found


def _conda_settings() -> dict[str, Any]:
    """Those of conda and mamba: a later file outranks an earlier one, and the variables outrank all."""
    folders = [Path("/etc/conda"), Path("/var/lib/conda")]
    if program := os.environ.get("CONDA_EXE"):
        folders.append(Path(program).parent.parent)
    folders += [platformdirs.user_config_path() / "conda", Path.home() / ".conda"]
    paths = []
    for folder in folders:
        paths += [folder / ".condarc", folder / "condarc", *sorted(folder.glob("condarc.d/*.y*ml"))]
    paths += [Path.home() / ".condarc", Path.home() / ".mambarc"]
    paths += [Path(os.environ[name]).expanduser() for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    settings: dict[str, Any] = {}
    for path in filter(_is_readable, paths):
        for name, value in _conda_file(path).items():
            if isinstance(value, dict):
                value = {**_table(settings, name), **value}
            elif isinstance(value, list):
                value = [*value, *_list(settings, name)]
            settings[name] = value
    for name in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{name.upper()}"):
            settings[name] = value
    settings["channels"] = [*os.environ.get("CONDA_CHANNELS", "").split(","), *_list(settings, "channels")]
    return settings


def _conda_file(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(path.read_bytes()) or {})
    except (yaml.YAMLError, ValueError, TypeError) as error:  # its text quotes the line, which may hold a password
        raise InputError(f"{path} is not a file of conda's settings ({type(error).__name__}). Correct it.") from None


def _channel(conda: dict[str, Any]) -> str:
    """The address of the company's copy of conda-forge, or else that channel's name."""
    for setting in ("mirrored_channels", "custom_multichannels"):
        if addresses := _list(_table(conda, setting), CHANNEL):
            return str(addresses[0])
    for address in map(str, conda["channels"]):
        # A proxy often has a longer name, such as conda-forge-remote.
        if "://" in address and CHANNEL in urlsplit(address).path.rstrip("/").rpartition("/")[2]:
            return address
    server = _table(conda, "custom_channels").get(CHANNEL) or conda.get("channel_alias")
    return f"{str(server).rstrip('/')}/{CHANNEL}" if server else CHANNEL


def _table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    value = settings.get(name)
    return value if isinstance(value, dict) else {}


def _list(settings: dict[str, Any], name: str) -> list[Any]:
    value = settings.get(name)
    return value if isinstance(value, list) else []
