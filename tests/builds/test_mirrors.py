"""A company's own package index and conda channel, each behind a login."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.errors import InputError, OpwatchError
from opwatch.packages import conda, installer, mirrors
from tests.support import indexes

pytestmark = pytest.mark.quick
PASSWORD = "tulip4711"


@pytest.fixture(autouse=True)
def _own_settings(_nothing_installed, monkeypatch):
    indexes.forget_this_hosts_mirrors(monkeypatch)


@pytest.fixture
def server():
    indexes.publish("served/simple", "in-house", "1.0", requires=["networkx>=99"])
    indexes.conda_channel("served/conda/conda-forge", "in-house", "1.0")
    with indexes.serving("served", f"me:{PASSWORD}") as address:
        yield address


def write(path, text):
    Path("home", path).parent.mkdir(parents=True, exist_ok=True)
    Path("home", path).write_text(text)


def files_with_the_password(*folders):
    paths = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return [path for path in paths if not path.is_symlink() and PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize("place", ["pip.conf", "variable", "netrc"])
def test_pips_index_is_used(server, monkeypatch, place):
    address = f"http://me:{PASSWORD}@{server}/simple"
    if place == "pip.conf":
        write(".config/pip/pip.conf", f"[global]\nindex-url = http://{server}/old\n[install]\nindex_url = {address}\n")
    elif place == "variable":
        monkeypatch.setenv("PIP_INDEX_URL", address)
    else:
        write(".pip/pip.conf", f"[global]\nindex-url = http://{server}/simple\n")
        write(".netrc", f"machine 127.0.0.1 login me password {PASSWORD}\n")
    assert installer.resolve("in-house") == "in-house==1.0"
    installer.make_environment(Path("made").absolute())
    installer.install_build("in-house==1.0", Path("made").absolute(), afresh=False, alone=True)
    assert (installer.packages(Path("made")) / "in_house.py").exists()
    assert files_with_the_password("made") == []


def test_a_second_index_and_a_folder_of_wheels_count_as_they_do_for_pip(server, monkeypatch):
    indexes.publish("served/second", "in-house", "0.5")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:{PASSWORD}@{server}/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:{PASSWORD}@{server}/second file:///no/such/index")
    assert [installer.resolve(each) for each in ("in-house", "in-house<1")] == ["in-house==1.0", "in-house==0.5"]
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server}/simple")
    with pytest.raises(InputError, match="refuses its login"):
        installer.resolve("only-in-the-first")
    indexes.wheel("wheels", "in-house", "0.1")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels missing")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert installer.resolve("in-house") == "in-house==0.1"
    installer.make_environment(Path("made").absolute())


def test_uvs_own_index_outranks_pips(server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server}/refusing")
    write(".config/uv/uv.toml", f'[[index]]\nurl = "http://me:{PASSWORD}@{server}/simple"\ndefault = true\n')
    assert installer.resolve("in-house") == "in-house==1.0"


def test_a_packages_name_does_not_make_a_network_fault(server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:{PASSWORD}@{server}/simple")
    installer.make_environment(Path("made").absolute())
    with pytest.raises(InputError, match=r"Cannot install in-house.*networkx"):
        installer.install_build("in-house", Path("made").absolute(), afresh=False, alone=False)


def test_a_refusal_and_an_outage_are_told_apart_and_show_no_secret(monkeypatch):
    def errors():
        for look_up in (installer.resolve, conda.versions):
            with pytest.raises(OpwatchError) as raised:
                look_up("in-house")
            assert PASSWORD not in str(raised.value)
            yield raised.value

    class Down(indexes.Files):
        def send_head(self):
            self.send_error(503)

    for handler, exit_status, advice in ((indexes.Files, 2, "login"), (Down, 3, "Check the network")):
        with indexes.serving("served", "me:another", handler) as server:
            monkeypatch.setenv("PIP_INDEX_URL", f"http://me:{PASSWORD}@{server}/{PASSWORD}/simple")
            monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://me:{PASSWORD}@{server}/{PASSWORD}")
            for error in errors():
                assert (error.exit_status, advice in str(error)) == (exit_status, True), error


@pytest.mark.parametrize(
    "settings",
    [
        "channel_alias: SERVER/conda",
        "custom_channels: {conda-forge: 'SERVER/conda/'}",
        "channels: [defaults, 'SERVER/conda/conda-forge']",
        "mirrored_channels: {conda-forge: ['SERVER/conda/conda-forge']}",
    ],
)
def test_condas_settings_say_where_the_channel_is(settings, monkeypatch):
    monkeypatch.setenv("HOST", "mirror")
    write(".condarc", settings.replace("SERVER", "http://${HOST}"))
    assert mirrors.for_rattler()["OPWATCH_CONDA_CHANNEL"] == "http://mirror/conda/conda-forge"


@pytest.mark.parametrize("place", ["address", "token", "netrc"])
def test_a_channels_login_is_used_and_written_nowhere(server, place):
    indexes.conda_channel(f"open/t/{PASSWORD}/conda-forge", "in-house", "1.0")
    with indexes.serving("open") as with_token:
        servers = {"address": f"me:{PASSWORD}@{server}/conda", "token": f"{with_token}/t/{PASSWORD}"}
        write(".condarc", f"channel_alias: http://{servers.get(place, f'{server}/conda')}")
        if place == "netrc":
            write(".netrc", f"machine 127.0.0.1 login me password {PASSWORD}\n")
        prefix = conda.install(["in-house"], Path("made"))
    assert (prefix / "share/in-house").read_text() == "1.0"
    assert files_with_the_password("made", "rattler_cache_dir") == []


def test_a_package_that_the_channel_lacks_is_no_network_fault(server):
    write(".condarc", f"channel_alias: http://me:{PASSWORD}@{server}/conda")
    with pytest.raises(InputError, match=r"Cannot install networkx.*has these packages"):
        conda.install(["networkx"], Path("made"))


@pytest.mark.parametrize(("name", "read"), [(".pip/pip.conf", mirrors.for_uv), (".condarc", mirrors.for_rattler)])
def test_a_damaged_file_of_settings_is_named_and_not_quoted(name, read):
    write(name, f"[{PASSWORD}: {{")
    with pytest.raises(InputError, match=name) as raised:
        read()
    assert PASSWORD not in str(raised.value)


@given(
    st.sampled_from(["", "u:S@", "S@", "u:a/S@", "u@x:S@"]),
    st.lists(st.sampled_from(["/S", "/a"]), max_size=3),
    st.sampled_from(["", "/", "?k=S", "#S"]),
)
def test_no_part_of_an_address_that_could_be_a_token_is_shown(login, folders, end):
    address = f"https://{login}host:81{''.join(folders)}/simple/x{end}"
    cause = mirrors.cause_in(f"Failed to fetch: `{address.replace('S', PASSWORD)}`")
    assert PASSWORD not in cause
    assert "host" in cause
