"""Read-only SQL over the tables and their views."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from opwatch.errors import InputError, hint
from opwatch.progress import say
from opwatch.store import definitions, merged
from opwatch.store.backend import Backend, Details
from opwatch.store.layout import whole_files

if TYPE_CHECKING:
    import pyarrow as pa

_TYPES = {"strings": "VARCHAR[]", "int": "BIGINT", "float": "DOUBLE", "timestamp": "TIMESTAMPTZ"}
_TYPES |= {"ints": "BIGINT[]", "shapes": "BIGINT[][]"}
_DECIMAL = r"DECIMAL\(.*\)"
_FRACTIONS = rf"DOUBLE|FLOAT|{_DECIMAL}"
_NOT_TEXT = rf"{_FRACTIONS}|\w*INT|\w*INTEGER|DATE|BOOLEAN"
_ROUNDED = "coalesce(if(abs(#N) BETWEEN 1e5 AND 1e15, printf('%.0f', #N::DOUBLE), printf('%.5g', #N::DOUBLE)), '')"


def as_arrow(backend: Backend, sql: str) -> "pa.Table":
    with _answer(backend, sql) as (_, answer):
        return answer.to_arrow_table()


def as_rows(backend: Backend, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    with _answer(backend, sql) as (_, answer):
        return answer.columns, _converted(answer, _DECIMAL, "#N::DOUBLE", "#N").fetchall()


def as_cells(backend: Backend, sql: str) -> tuple[list[str], list[tuple[str, ...]]]:
    """For people: text, with five digits to a fraction."""
    with _answer(backend, sql) as (_, answer):
        return answer.columns, _converted(answer, _FRACTIONS, _ROUNDED, "coalesce(#N::VARCHAR, '')").fetchall()


def as_csv(backend: Backend, sql: str, quoted_starts: Sequence[str]) -> tuple[list[str], bytes]:
    """The header, and the rows, in which text that has one of those starts gets a leading quote."""
    with _answer(backend, sql) as (connection, answer):
        guarded = f"if(left(#N::VARCHAR, 1) IN {_listed(quoted_starts)}, '''' || #N::VARCHAR, #N::VARCHAR)"
        ((scratch,),) = connection.sql("SELECT current_setting('temp_directory')").fetchall()
        _converted(answer, _NOT_TEXT, "#N", guarded).write_csv(str(path := Path(scratch) / "answer.csv"), header=False)
        return answer.columns, path.read_bytes()


def _converted(answer: duckdb.DuckDBPyRelation, kinds: str, matching: str, other: str) -> duckdb.DuckDBPyRelation:
    """Each column through one of two expressions, in which #N is the column. In Python, this would be slow."""
    chosen = (matching if re.fullmatch(kinds, str(kind)) else other for kind in answer.types)
    return answer.project(", ".join(each.replace("#N", f"#{number}") for number, each in enumerate(chosen, 1)))


@contextlib.contextmanager
def _answer(backend: Backend, sql: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, duckdb.DuckDBPyRelation]]:
    try:
        statements = duckdb.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise InputError("A query is one SELECT statement: the store is read-only. Rewrite it as one.")
        with connected(backend, sql) as connection:
            yield connection, connection.sql(sql)
    except duckdb.Error as error:
        raise InputError(_advice(error)) from None


def _advice(error: duckdb.Error) -> str:
    if table := re.search(r"Table with name \"?(\w+)", str(error)):
        return f"Unknown table {table[1]!r}. {hint(table[1], [*definitions.ALL_TABLES, *definitions.views()])}"
    cause = " ".join(str(error).partition("\nLINE ")[0].split()).rstrip(".")
    return f"The query failed: {cause}. Correct it; `DESCRIBE comparisons` lists a table's columns."


@contextlib.contextmanager
def connected(backend: Backend, mentions: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """It has the rows of only the tables that `mentions` names, itself or through a view, and no other file."""
    named = _words(mentions)
    if named & {"show", "information_schema"}:
        named |= {*definitions.ALL_TABLES, *definitions.views()}
    for name, view in reversed(definitions.views().items()):
        named |= _words(view["sql"]) if name in named else set()
    with merged.database() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        tables = [table for table in definitions.ALL_TABLES if table in named]
        listings = whole_files(backend, {*tables, "runs"})
        if not listings["runs"]:
            say(f"The store at {backend.address()} is empty. `opwatch nightly`, `compare` or `import` fills it.")
        allowed = [path for table in tables for path in _attach(connection, backend, table, listings[table])]
        for name, view in definitions.views().items():
            if name in named:
                connection.execute(f"CREATE VIEW {name} AS {view['sql']}")
        connection.execute(f"SET allowed_paths = {_listed(allowed)}")
        connection.execute("SET enable_external_access = false")
        yield connection


def _words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def _listed(texts: Sequence[str]) -> str:
    """As SQL, since DuckDB imports pandas to convert a parameter."""
    return "[" + ", ".join("'" + text.replace("'", "''") + "'" for text in texts) + "]"


def _attach(
    connection: duckdb.DuckDBPyConnection, backend: Backend, table: str, listed: dict[str, Details]
) -> list[str]:
    is_raw = table == "samples"  # a month of them is too much to copy, and each run's file is large already
    paths = list(map(str, merged.fetch(backend, listed) if is_raw else merged.files(backend, table, listed)))
    if paths:
        connection.execute(f"CREATE VIEW {table} AS FROM read_parquet({_listed(paths)}, hive_partitioning = {is_raw})")
    else:
        kinds = {name: kind for name, (kind, _) in definitions.columns(table).items()}
        kinds |= dict.fromkeys(definitions.PARTITIONS, "string")
        nulls = ", ".join(f'NULL::{_TYPES.get(kind, kind)} AS "{name}"' for name, kind in kinds.items())
        connection.execute(f"CREATE VIEW {table} AS SELECT {nulls} LIMIT 0")
    return paths
