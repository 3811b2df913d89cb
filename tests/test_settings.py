import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as run_with
from hypothesis import strategies as st

from opwatch import settings
from opwatch.errors import InputError

pytestmark = pytest.mark.quick

OWN = '[verdicts]\nthreshold = 0.1\n[branches."Release/2".flavors.mkl]\nbaseline = "a.whl"\ncandidate = "b.whl"\n'


def load(content):
    Path("own.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return settings.load(Path("own.toml"))


def test_the_defaults_watch_released_wheels():
    defaults = settings.load(settings.find())
    assert (defaults.suite, defaults.for_branches().suite) == (None, "full")
    assert {name: list(branch.flavors) for name, branch in defaults.branches.items()} == {
        "v1.6.x": ["mkl", "native"],
        "v1.9.x": ["mkl", "cu101"],
        "torch-2.7": ["cpu_mkl"],
    }


def test_own_settings_lie_over_the_defaults_and_replace_the_branches():
    own = load(OWN)
    assert (own.verdicts.threshold, own.verdicts.error_rate) == (0.1, 0.002)
    assert list(own.branches) == ["Release/2"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + OWN,
        OWN.replace("\n", "\r\n"),
        OWN.replace("verdicts", "Verdicts").replace("threshold", "THRESHOLD").replace("mkl", "MKL"),
        "# Our settings\n\n" + OWN,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert load(saved) == load(OWN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[verdicts]\nthreshhold = 0.1", "Did you mean 'threshold'"),
        ("[stor]\nurl = 'x'", "Did you mean 'store'"),
        ("[verdicts]\nthreshold = 5", "verdicts.threshold: Input should be less than 1"),
        ("[verdicts]\nthreshold = nan", "verdicts.threshold"),
        ("verdicts = 3", "at verdicts: expected keys"),
        (OWN[:-4], "not valid TOML"),
        (OWN.rpartition("candidate")[0], "candidate: this key is missing"),
        (OWN.replace("mkl", "mlk"), "unknown flavor 'mlk'. Did you mean 'mkl'"),
        ("schedule = 'nightly'", "not a cron expression"),
        ("[tracker]\nkind = 'github'", "owner/name"),
        ("[store]\nurl = 'http://127.0.0.1/bucket'", "s3://bucket/prefix"),
        ("a = " + "[" * 5000 + "]" * 5000, "nests deeper"),
        ("#" * (2 << 20), "limit of 1 MiB"),
        ("suite = 'é'".encode("latin-1"), "Save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_settings_name_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    "content", ["[store]\nendpoint = 'http://me:s3cret@127.0.0.1'", "[tracker]\ntoken_env = 'ghp_s3cret'"]
)
def test_a_secret_in_the_settings_is_refused_and_not_repeated(content):
    with pytest.raises(InputError) as refusal:
        load(content)
    assert "s3cret" not in str(refusal.value)


@run_with(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(OWN)), st.text(max_size=8))
def test_any_damage_gives_settings_or_a_clear_error(at, noise):
    with contextlib.suppress(InputError):
        assert 0 < load(OWN[:at] + noise).verdicts.threshold < 1


@pytest.mark.parametrize("url", ["https://cdn.example.org/site/", "https://cdn.example.org/site/index.html"])
def test_the_dashboards_address_is_kept_as_written(url):
    Path("opwatch.toml").write_text(f'dashboard_url = "{url}"')
    assert settings.load(Path("opwatch.toml")).dashboard_url == url


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a b"'])
def test_a_very_long_dotted_key_is_refused(line, part):
    with pytest.raises(InputError, match="nests deeper"):
        load(line.format(".".join([part] * 50_000)))


def test_a_key_in_two_letter_cases_is_refused():
    with pytest.raises(InputError, match="'suite' comes twice"):
        load('suite = "full"\nSuite = "quick"')
