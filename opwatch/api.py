"""The one function that opwatch offers to Python programs."""

from pathlib import Path

import pandas

from opwatch.store import query as querying
from opwatch.store.opening import configured_backend


def query(sql: str, config: str | Path | None = None) -> pandas.DataFrame:
    """What `opwatch query` prints. `config` is a settings file, as for `--config`."""
    return querying.as_arrow(configured_backend(Path(config) if config else None), sql).to_pandas()
