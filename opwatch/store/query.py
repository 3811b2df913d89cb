"""Read-only SQL over the tables."""

import re
from typing import Any

import duckdb
import pyarrow as pa

from opwatch.errors import InputError, hint
from opwatch.store import schema
from opwatch.store.tables import Store

PARTITIONS = ("branch", "flavor", "month")


def query(store: Store, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The column names and the rows."""
    with duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    ) as connection:
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise InputError("A query is one SELECT statement: the store is read-only. Rewrite it as one.")
            _attach(connection, store, sql)
            result = connection.sql(sql).to_arrow_table()
        except duckdb.CatalogException as error:
            table = re.search(r"Table with name \"?(\w+)", str(error))
            advice = f"Unknown table {table[1]!r}. {hint(table[1], schema.TABLES)}" if table else _advice(error)
            raise InputError(advice) from None
        except duckdb.Error as error:
            raise InputError(_advice(error)) from None
    return result.column_names, list(zip(*(column.to_pylist() for column in result.columns), strict=True))


def _advice(error: duckdb.Error) -> str:
    cause = " ".join(str(error).partition("\nLINE ")[0].split()).rstrip(".")
    return f"The query failed: {cause}. Correct it; `DESCRIBE comparisons` lists a table's columns."


def _attach(connection: duckdb.DuckDBPyConnection, store: Store, sql: str) -> None:
    """Make a view of each table, fetching only those that the query mentions, then shut out every other file."""
    allowed = []
    for table in schema.TABLES:
        paths = [str(path) for path in store.local_files(table)] if table in sql.lower() else []
        if paths:
            connection.read_parquet(paths, hive_partitioning=True).create_view(table)
        else:
            fields = [*schema.arrow_schema(table), *(pa.field(name, pa.string()) for name in PARTITIONS)]
            connection.register(table, pa.schema(fields).empty_table())
        allowed += paths
    connection.execute("SET allowed_paths = ?", [allowed])
    connection.execute("SET enable_external_access = false")
