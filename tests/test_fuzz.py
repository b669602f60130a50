from itertools import islice

import pytest

from tests.fuzz import PARSERS, trials


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_files_are_read_or_refused_by_name(name, tmp_path):
    if library := {"workbook": "openpyxl", "corpus-parquet": "pyarrow"}.get(name):
        pytest.importorskip(library)
    assert set(islice(trials(name, tmp_path, seed=0), 300)) == {True, False}
