import os
from pathlib import Path

import pandas as pd
import pytest

collect_ignore = ["auto_examples", "conf.py"]


@pytest.fixture(autouse=True)
def in_a_temporary_folder(request, tmp_path, monkeypatch):
    """The manual's examples write files. One page needs spaCy's model, and one a public table."""
    monkeypatch.chdir(tmp_path)
    if request.node.name == "coreference.rst":
        pytest.importorskip("en_core_web_sm")
    if request.node.name == "reviewing.rst":
        path = Path(os.environ.get("SGLOVE_DATA", ""), "records", "historical_50k.csv.gz")
        if not path.exists():
            pytest.skip("set SGLOVE_DATA to a folder that holds records")
        pd.read_csv(path, dtype=str).drop(columns="entity").to_csv("people.csv", index_label="id")
