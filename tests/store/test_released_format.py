"""format_1/ was written by a real night, an acceptance and an import. Every later release must open it unchanged."""

import shutil
from pathlib import Path

import pandas as pd

from opwatch.api import query
from opwatch.pipeline.history import History, question_of
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions
from tests.support.commands import opwatch

STORED = Path(__file__).with_name("format_1")


def test_a_store_of_the_first_format_opens_whole():
    shutil.copytree(STORED, ".opwatch/store")
    for table in definitions.TABLES:
        ours, bare = query(f"FROM {table}"), pd.read_parquet(STORED / table)
        assert len(ours) == len(bare) > 0
        assert set(ours.columns) >= {*bare.columns, *definitions.columns(table)}
    (finding,) = History(Workspace().store, "v1.6.x").findings.values()
    assert (question_of(finding.opened).case.op, finding.accepted["note"]) == ("BatchNorm", "Known")
    assert query("SELECT op FROM open_findings")["op"].tolist() == ["BatchNorm"]
    assert f"finding {finding.id}" in opwatch("gate", "--branch", "v1.6.x", status=3).stdout
