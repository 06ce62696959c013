"""`roba vet runs`."""

import json
import os
from pathlib import Path

import pytest

from roba.errors import RobaError, UsageError
from roba.vet.records.store import with_manifest_and_bundle
from tests.support.changes import contents
from tests.support.model import Failure
from tests.support.records import unpacked
from tests.support.reviews import cast, claim, found, make_change, submit

FORMAT_1 = Path(__file__).with_name("format-1.tar.zst")


def test_a_review_is_recorded_byte_for_byte_listed_shown_and_checked_out(roba, model):
    make_change(roba)
    cast(model, finder=[Failure(500, headers={"retry-after": "0"}), submit(found(claim()))])
    wire = {"PROTOCOL": "chat", "MODEL": "m", "BASE_URL": f"{model.url}/v1", "API_KEY": "sk-finder"}
    review = roba("vet", "--quick", "--json", env={f"ROBA_FINDER_{k}": v for k, v in wire.items()})
    run_id = review.ok.result["run_id"]
    (listed,) = roba("vet", "runs", "--json").ok.result
    folder = roba.home / ".local/share/roba/runs" / run_id
    assert (listed["run_id"], listed["findings"], listed["folder"]) == (run_id, 1, str(folder))
    failed, whole = (path.read_text() for path in sorted(folder.glob("passes/*/*.raw")))
    assert (json.loads(failed)["error"]["message"], [whole]) == ("scripted failure", model.sent)
    assert roba("vet", "--json", "runs", "show", run_id[-8:]).ok.result == review.result
    copy = Path(roba("vet", "runs", "checkout", "latest", cwd="..").ok.out.strip())
    assert (copy.parent, (copy / "stats.py").exists()) == (roba.folder, True)


def test_a_variable_turns_snapshots_off(roba):
    roba.commit()
    roba.write("photo.png", b"\0")
    before = contents(roba.project)
    assert roba("vet", "--json", env={"ROBA_SNAPSHOT": "0"}).ok.result["run_id"]
    assert contents(roba.project) == before


def test_a_record_of_format_1_still_opens(roba):
    files = unpacked(FORMAT_1.read_bytes())
    run_id = json.loads(files["run.json"])["run_id"]
    for name, content in files.items():
        roba.write(f"~/.local/share/roba/runs/{run_id}/{name}", content)
    assert "Empty input divides by zero" in roba("vet", "runs", "show", "latest").ok.out
    manifest = files.pop("manifest.json")
    assert with_manifest_and_bundle(files)["manifest.json"] == manifest


def test_a_damaged_or_later_record_does_not_hide_the_others(roba, record):
    damaged, later, sound = (record(snapshot=False)[1] for _ in range(3))
    (damaged.folder / "run.json").write_text("{")
    (later.folder / "run.json").write_text(json.dumps({"format": 2}))
    listing = roba("vet", "runs").ok
    assert [line.split()[0] for line in listing.out.splitlines()] == ["RUN", sound.run.run_id]
    assert listing.err.count("passed over") == 2
    (sound.folder / "result.json").unlink()
    with pytest.raises(RobaError, match="has a copy"):
        sound.review()


def test_a_run_is_found_by_any_end_of_its_id_that_is_unique(record):
    first, second = (record(snapshot=False)[1] for _ in range(2))
    assert record.store.find(f" {first.run.run_id[:-1].lower()}") == first
    assert record.store.find("Latest") == second
    for name, problem in {"2": "2 runs match", "": "no run", "../runs": "no run"}.items():
        with pytest.raises(UsageError, match=problem):
            record.store.find(name)


def test_pruning_removes_old_snapshots_and_drafts_but_no_record(roba, record):
    _, kept = record()
    old, foreign = "refs/roba/snapshots/20200101T000000Z-00000000", "refs/roba/snapshots/mine"
    for ref in (old, foreign):
        roba.git("update-ref", ref, "HEAD")
    abandoned, fresh = (roba.write(f"../records/runs/.draft-{n}/run.json").parent for n in "ab")
    os.utime(abandoned, (1, 1))
    assert roba("vet", "runs", "prune", "--dry-run", "--json").ok.result["snapshots"] == [old]
    assert "removed 2 snapshots" in roba("vet", "runs", "prune", "--days", "0").ok.out
    assert roba.git("for-each-ref", "--format=%(refname)", "refs/roba") == foreign
    assert (abandoned.exists(), fresh.exists(), record.store.records()) == (False, True, [kept])
    roba("vet", "runs", "checkout", "latest").fails(64, "pruned")
