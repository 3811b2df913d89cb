"""The one function that opwatch offers to Python programs."""

from collections.abc import Mapping
from pathlib import Path

import pandas
import pyarrow as pa

from opwatch.errors import InputError
from opwatch.store import query as querying

# With datetime64, a comparison with a datetime.date would be false or fail, and a date would print with a time.
_DTYPES = {pa.date32(): pandas.ArrowDtype(pa.date32())}


def query(
    sql: str,
    config: str | Path | None = None,
    *,
    parameters: querying.Parameters | None = None,
    store: str | Path | None = None,
) -> pandas.DataFrame:
    """What `opwatch query` prints. `config` and `store` are as for `--config` and `--store`.

    `parameters` is a list of values for each `?` in the SQL, or a dict of values for each `$name`.
    """
    if not isinstance(parameters, list | tuple | Mapping | None):
        raise InputError(f"`parameters` is a {type(parameters).__name__}. Give a list for `?`, or a dict for `$name`.")
    backend = querying.chosen_backend(Path(config) if config else None, None if store is None else str(store))
    return querying.as_arrow(backend, sql, parameters).to_pandas(types_mapper=_DTYPES.get)
