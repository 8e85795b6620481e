import json
import re
import runpy
from pathlib import Path

import pytest

pytest.importorskip("nbclient")
REFRESH = runpy.run_path(str(Path(__file__).parents[2] / "notebooks" / "refresh.py"))
# What each notebook's story depends on, whatever the machine's rounding does to its training.
EXPECTED = {
    "1_first_tour": ["NOT ROBUST", "ACCEPTED", "['sea', 'sea', 'sea', 'sea', 'sea']"],
    "2_proofs_and_rules": ["Adjacent: ", "Not adjacent: ", "ACCEPTED", "REJECTED", "is empty"],
    "3_sampling_against_exact": ["SAMPLING DIFFERS", "missed_islands", "false_islands", "radius 8.67e-19"],
    "4_train_your_own": ["sat-rate", "validation"],
    "5_monotone_and_fair": ["Unfair: changing sex", "HOLDS", "ACCEPTED", "SHARE", "Certified accuracy", "Exact ranges"],
}


def outputs(notebook):
    return json.dumps([cell.get("outputs") for cell in notebook["cells"]])


@pytest.mark.parametrize("path", REFRESH["NOTEBOOKS"], ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_with_its_pictures(path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    assert all(cell["execution_count"] for cell in stored["cells"] if cell["cell_type"] == "code")
    assert path.stat().st_size < 400_000
    for text in (outputs(stored), outputs(REFRESH["executed"](path))):
        assert [said for said in EXPECTED[path.stem] if said not in text] == []
        assert "image/png" in text and not re.search(r"site-packages|Traceback|it/s", re.sub(r"[\w+/]{200,}", "", text))
