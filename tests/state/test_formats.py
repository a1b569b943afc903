"""What each released format stored still opens, whole.

`formats/N.bidshade.gz` is an export in format N, of two placements in an A/B test of both learners.
It has a control, an action, a win of `thin` that is not yet applied and a bid that awaits its
notice. `N.json` has the counts before those two bids, and two tickets. Never remake these files.
"""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.service import run_command, serving

FORMATS = sorted((Path(__file__).parent / "formats").glob("*.json"))


@pytest.mark.parametrize("notes", FORMATS, ids=lambda path: path.stem)
def test_an_export_from_a_release_serves_and_goes_on_learning(tmp_path, notes):
    known, file = json.loads(notes.read_text()), tmp_path / "export"
    file.write_bytes(gzip.decompress(notes.with_suffix(".bidshade.gz").read_bytes()))
    assert run_command("restore", file, data_dir=tmp_path / "data").returncode == 0
    with serving(tmp_path, clock="manual", shards=1) as service:
        service.feedback([{"ticket": known[name], "won": True} for name in ("heard", "in_flight")])
        service.http.post("/actions", json={"ticket": known["heard"], "id": "order"})
        service.advance(3600)
        bids, wins, losses, _ = known["counts"]["thin"]
        assert service.counts("thin") == (bids + 2, wins + 2, losses, 0)
        assert list(service.counts("busy")) == known["counts"]["busy"]
        assert (service.metric("actions_total"), service.metric("revenue_total")) == (1, 2.5)
        assert (service.metric("rolls_total"), service.metric("learner_faults_total")) == (1, 0)

        answers = service.shade([{"placement": "busy", "value": 4}] * 50)  # from both learners
        assert {answer["source"] for answer in answers} == {"learned"}
        assert all(1.2 < answer["bid"] < 3 for answer in answers)
        assert service.shade({"placement": "switched", "value": 10})["bid"] == 8
        groups = service.admin("GET", "/report")["groups"]
        assert sum(group["wins"] for group in groups) == wins + 2 + known["counts"]["busy"][1]
