"""The README and the Athena DDL that lie beside the tables, so that the store can be used without opwatch."""

import re

from opwatch.store import definitions
from opwatch.store.backend import Backend

_ATHENA_TYPES = {"strings": "array<string>", "int": "bigint", "float": "double", "bool": "boolean"}
_README = """# opwatch's results

Benchmarks of Apache MXNet's operators, as Parquet:
`<table>/branch=<slug>/flavor=<flavor>/month=<YYYY-MM>/<run>.parquet`.
Files are added and never replaced. opwatch rewrites this page and `athena.sql`.

A night that was measured again has several runs, and a run that is still being published has no row in `runs` yet. This
leaves both kinds out:

```python
import pandas

store = "{address}"
runs = pandas.read_parquet(f"{{store}}/runs").query("of_branch and suite != 'paired' and candidate_id.notna()")
nights = runs.sort_values(["covers_suite", "finished_at"]).drop_duplicates(["branch", "flavor", "date"], keep="last")
verdicts = pandas.read_parquet(f"{{store}}/comparisons").query("pairing == 'own' and run in @nights.run")
print(verdicts.query("verdict == 'regressed'")[["date", "branch", "flavor", "op", "phase", "ratio"]])
```

`athena.sql` defines the tables and the views below; run its statements one at a time. Its views work in DuckDB too,
over `CREATE VIEW runs AS FROM read_parquet('{address}/runs/*/*/*/*.parquet', hive_partitioning = true)`
and the like.

Times from different nights or hosts are history to look at. Only a ratio within one run is evidence.

"""


def keep_current(backend: Backend, branch: str, flavor: str) -> None:
    """Athena must be told every branch and flavor, so the run's are added to those that it knows."""
    stored = backend.get("athena.sql") or b""
    known = {
        name: {value, *_projected(stored.decode(errors="replace"), name)}
        for name, value in (("branch", branch), ("flavor", flavor))
    }
    if not stored:
        for key in backend.files("runs"):
            for name, value in re.findall(r"(branch|flavor)=([^/]+)", key):
                known[name].add(value)
    readme = (_README.format(address=backend.address()) + definitions.reference()).encode()
    if backend.get("README.md") != readme:
        backend.replace("README.md", readme)
    if (sql := athena(backend.address(), known).encode()) != stored:
        backend.replace("athena.sql", sql)


def _projected(sql: str, partition: str) -> list[str]:
    listed = re.search(rf"'projection\.{partition}\.values' = '([\w.,-]+)'", sql)
    return listed[1].split(",") if listed else []


def athena(address: str, values: dict[str, set[str]]) -> str:
    root = address if address.startswith("s3://") else "s3://BUCKET/PREFIX"
    properties = {"projection.enabled": "true"}
    for name, known in values.items():
        properties |= {f"projection.{name}.type": "enum", f"projection.{name}.values": ",".join(sorted(known))}
    months = {"type": "date", "format": "yyyy-MM", "range": "2015-01,NOW", "interval": "1", "interval.unit": "MONTHS"}
    properties |= {f"projection.month.{name}": value for name, value in months.items()}
    tables = [_table(table, root, properties) for table in definitions.TABLES]
    views = [f"CREATE OR REPLACE VIEW {name} AS\n{view['sql'].strip()};" for name, view in definitions.views().items()]
    advice = "-- Written by opwatch. After a new branch or flavor, drop the tables and run it again."
    return "\n\n".join([advice, *tables, *views]) + "\n"


def _table(table: str, root: str, properties: dict[str, str]) -> str:
    columns = ",\n".join(
        f"  `{name}` {_ATHENA_TYPES.get(kind, kind)}" for name, (kind, _) in definitions.columns(table).items()
    )
    partitions = ", ".join(f"`{name}` string" for name in definitions.PARTITIONS)
    listed = ",\n".join(f"  '{name}' = '{value}'" for name, value in properties.items())
    return (
        f"CREATE EXTERNAL TABLE IF NOT EXISTS {table} (\n{columns}\n)\nPARTITIONED BY ({partitions})\n"
        f"STORED AS PARQUET\nLOCATION '{root}/{table}/'\nTBLPROPERTIES (\n{listed}\n);"
    )
