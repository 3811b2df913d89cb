"""Read-only SQL over the tables and their views."""

import contextlib
import re
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from opwatch.errors import InputError, hint
from opwatch.store import merged, schema
from opwatch.store.tables import Store


def query(store: Store, sql: str) -> pa.Table:
    try:
        statements = duckdb.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise InputError("A query is one SELECT statement: the store is read-only. Rewrite it as one.")
        with connected(store, sql) as connection:
            return connection.sql(sql).to_arrow_table()
    except duckdb.Error as error:
        raise InputError(_advice(error)) from None


def _advice(error: duckdb.Error) -> str:
    if table := re.search(r"Table with name \"?(\w+)", str(error)):
        return f"Unknown table {table[1]!r}. {hint(table[1], [*schema.TABLES, *schema.views()])}"
    cause = " ".join(str(error).partition("\nLINE ")[0].split()).rstrip(".")
    return f"The query failed: {cause}. Correct it; `DESCRIBE comparisons` lists a table's columns."


@contextlib.contextmanager
def connected(store: Store, mentions: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """It has the rows of only the tables that `mentions` names, itself or through a view, and no other file."""
    if re.search(r"\b(show|information_schema)\b", mentions, re.IGNORECASE):
        mentions += " ".join([*schema.TABLES, *schema.views()])
    for name, view in reversed(schema.views().items()):
        mentions += view["sql"] * (name in mentions.lower())
    with merged.database() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        allowed = [path for table in schema.TABLES for path in _attach(connection, store, table, mentions.lower())]
        for name, view in schema.views().items():
            if name in mentions.lower():
                connection.execute(f"CREATE VIEW {name} AS {view['sql']}")
        connection.execute(f"SET allowed_paths = {_listed(allowed)}")
        connection.execute("SET enable_external_access = false")
        yield connection


def _listed(paths: list[str]) -> str:
    """As SQL, since DuckDB imports pandas to convert a parameter."""
    return "[" + ", ".join("'" + path.replace("'", "''") + "'" for path in paths) + "]"


def _attach(connection: duckdb.DuckDBPyConnection, store: Store, table: str, mentions: str) -> list[str]:
    if table not in mentions:
        return []
    listed = store.whole(table)
    is_raw = table == "samples"  # a month of them is too much to copy, and each run's file is large already
    paths = list(
        map(str, merged.fetch(store.backend, listed) if is_raw else merged.files(store.backend, table, listed))
    )
    if paths:
        connection.execute(f"CREATE VIEW {table} AS FROM read_parquet({_listed(paths)}, hive_partitioning = {is_raw})")
    else:
        fields = [*schema.arrow_schema(table), *(pa.field(name, pa.string()) for name in schema.PARTITIONS)]
        connection.register(table, pa.schema(fields).empty_table())
    return paths
