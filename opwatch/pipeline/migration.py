"""Bringing a store's older files to the present format, since most readers need one set of columns in a table.

This is the one time that a table's file is replaced. It only adds columns, and can be interrupted and run again.
"""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from opwatch.catalog import sizes
from opwatch.frameworks import known
from opwatch.pipeline.origins import PAIRED, UNKNOWN
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.rows import Comparison, Run
from opwatch.store import definitions, guide, schema
from opwatch.store.backend import FETCHERS
from opwatch.store.layout import address_of, whole_files
from opwatch.store.tables import DamagedFileError, Store
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.overall.causes import cause_of
from opwatch.verdicts.overall.score import scores
from opwatch.verdicts.rules import ALARMS

MARK = f"format-{definitions.FORMAT_VERSION}"  # a file in the store, written once all its tables have this format
PROGRESS_EVERY = 500  # files
_CHANGED = [table for table in definitions.ALL_TABLES if table != "samples"]
_CAUSE = tuple(definitions.group("cause"))
_FROM_THE_VERDICT = ("baseline_value", "candidate_value", "threshold")


def ensure(store: Store) -> None:
    """Before rows of the present format are written."""
    if store.backend.get(MARK) is None:
        migrate(store)


def migrate(store: Store) -> int:
    """Returns the number of files that gained columns."""
    # Also the files of runs that were never finished, since other tools read those too.
    keys = [key for table in _CHANGED for key in store.backend.files(table) if key.endswith(".parquet")]
    if keys:
        say(f"Checking that {plural(len(keys), 'file')} of {store.backend.address()} have the present columns")
    changed = 0
    with ThreadPoolExecutor(FETCHERS) as pool:
        for done, was_older in enumerate(pool.map(partial(_unless_damaged, _upgrade, store), keys), 1):
            changed += was_older
            if done % PROGRESS_EVERY == 0:
                say(f"{done:,} of {len(keys):,} files")
        scored = {key.partition("/")[2] for key in whole_files(store.backend, ["scores"])["scores"]}
        unscored = (run for run in store.runs() if address_of(run).key("runs").partition("/")[2] not in scored)
        list(pool.map(partial(_unless_damaged, _add_scores, store), unscored))
    if changed:
        guide.keep_current(store.backend)
    store.backend.put(MARK, b"All files of the tables here have the columns of this format.\n")
    return changed


def framework_of(flavor: str) -> str | None:
    return None if flavor == UNKNOWN else known.of_flavor(flavor).name


def _unless_damaged(step: Callable[[Store, Any], bool | None], store: Store, item: object) -> bool:
    """One old file must not stop every later night from being stored."""
    try:
        return bool(step(store, item))
    except DamagedFileError as error:
        say(f"Warning: {error} Then run `opwatch migrate`.")
        return False


def _upgrade(store: Store, key: str) -> bool:
    table, older = key.partition("/")[0], store.read_arrow(key)
    wanted = schema.arrow_schema(table)
    if older is None or set(wanted.names) <= set(older.column_names):
        return False
    flavor = key.split("/")[2].removeprefix("flavor=")
    added = {"framework": pa.repeat(pa.scalar(framework_of(flavor), pa.string()), len(older))}
    added |= _ADDERS[table](store, key, older) if table in _ADDERS else {}
    columns = {**added, **dict(zip(older.column_names, older.columns, strict=True))}
    whole = {field.name: columns.get(field.name, pa.nulls(len(older), field.type)) for field in wanted}
    store.backend.replace(key, schema.to_parquet(pa.table(whole, wanted)))
    return True


def _shapes(store: Store, key: str, older: pa.Table) -> dict[str, Any]:
    distinct = pc.unique(older["inputs"].drop_null())
    given = (json.loads(text) for text in distinct.to_pylist())
    shapes = pa.array(
        [sizes.data_shape(each) if isinstance(each, dict) else None for each in given], pa.list_(pa.int64())
    )
    return {"shape": shapes.take(pc.index_in(older["inputs"], distinct))}


def _causes(older: pa.Table) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {name: [None] * len(older) for name in _CAUSE}
    for at in pc.indices_nonzero(pc.is_in(older["verdict"], pa.array(ALARMS))).to_pylist() if len(older) else ():
        if is_alarm(row := cast(Comparison, {"cause": None, **older.slice(at, 1).to_pylist()[0]})):
            for name, value in cause_of(row).items():
                columns[name][at] = value
    return columns


def _for_comparisons(store: Store, key: str, older: pa.Table) -> dict[str, Any]:
    return {**_shapes(store, key, older), **_causes(older), "muted": pa.repeat(False, len(older))}


def _for_findings(store: Store, key: str, older: pa.Table) -> dict[str, Any]:
    """An event gets the values of its run's verdict, if that is the verdict whose ratio it has."""
    run_file = f"comparisons/{key.partition('/')[2].rpartition('/')[0]}/{{}}.parquet"
    rows = (row for run in set(older["run"].to_pylist()) for row in store.read_file(run_file.format(run)))
    verdicts = {(row["finding"], row["ratio"]): row for row in rows if row["finding"]}
    behind = [verdicts.get((event["finding"], event["ratio"]), {}) for event in older.to_pylist()]
    return {**_causes(older), **{name: [row.get(name) for row in behind] for name in _FROM_THE_VERDICT}}


def _add_scores(store: Store, run: Run) -> None:
    rows = [] if run["suite"] == PAIRED else scores(store.comparisons(address_of(run)))
    store.write(address_of(run), "scores", schema.to_arrow("scores", rows))


_ADDERS: dict[str, Callable[[Store, str, pa.Table], dict[str, Any]]] = {
    "findings": _for_findings,
    "measurements": _shapes,
    "comparisons": _for_comparisons,
}
