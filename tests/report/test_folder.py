import shutil
import threading
from pathlib import Path

import pytest

from sparseadd.report import folder


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def contents(root):
    files = [path for path in root.rglob("*") if path.is_file() and "lock" not in path.name]
    return {path.relative_to(root).as_posix(): path.read_text() for path in files}


@pytest.fixture
def out(tmp_path):
    first = {"report.html": "old", "tables/terms.csv": "old", "figures/groups.png": "old"}
    out = write(tmp_path / "out", {"notes.txt": "mine", "tables/mine.csv": "mine"})
    folder.publish(write(tmp_path / "first", first), out)
    return out


@pytest.fixture
def second(tmp_path):
    return write(tmp_path / "second", {"report.html": "new", "tables/terms.csv": "new"})


def test_a_report_replaces_the_last_one_and_nothing_else(out, second):
    folder.publish(second, out)
    found = contents(out)
    del found[folder.MANIFEST]
    assert found == contents(second) | {"notes.txt": "mine", "tables/mine.csv": "mine"}


@pytest.mark.parametrize("name", ["settings.yaml", "tables/mine.csv"])
def test_a_users_file_of_the_same_name_is_kept(out, second, name):
    before = contents(write(out, {name: "mine"}))
    with pytest.raises(ValueError, match=name):
        folder.publish(write(second, {name: "new"}), out)
    assert contents(out) == before


def test_the_manifest_cannot_claim_other_files(out, second):
    write(out, {folder.MANIFEST: "report.html\ntables/terms.csv\nnotes.txt\n../first/report.html"})
    folder.publish(second, out)
    assert (out / "notes.txt").exists()
    assert (out / "../first/report.html").exists()


@pytest.mark.parametrize("failing", range(7))
def test_an_error_at_any_move_leaves_the_earlier_report_whole(out, second, monkeypatch, failing):
    before, replace, calls = contents(out), Path.replace, iter(range(100))

    def locked(path, target):
        if next(calls) == failing:
            raise PermissionError("open in a spreadsheet")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError):
        folder.publish(second, out)
    assert contents(out) == before


def test_a_kill_at_any_move_mixes_nothing_and_the_next_run_undoes_it(out, second, monkeypatch):
    before, replace, killed = contents(out), Path.replace, []

    def recorded(path, target):
        replace(path, target)
        killed.append(shutil.copytree(out, out.with_name(f"killed {len(killed)}")))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", recorded)
        folder.publish(second, out)
    assert len(killed) == 7
    for left in killed:
        shown = {k: text for k, text in contents(left).items() if k[0] != "." and text != "mine"}
        assert len(set(shown.values())) <= 1
        assert folder.PAGE not in shown or shown == contents(second)
        folder.check(left)
        assert contents(left) == before


def test_a_second_report_waits_for_the_first(out, second, tmp_path, monkeypatch):
    third = write(tmp_path / "third", {"report.html": "third", "figures/a.pdf": "third"})
    rival = threading.Thread(target=folder.publish, args=(third, out))
    replace = Path.replace

    def overtaken(path, target):
        if path.name == "terms.csv" and rival.ident is None:
            rival.start()
            rival.join(0.3)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", overtaken)
    folder.publish(second, out)
    rival.join()
    found = contents(out)
    del found[folder.MANIFEST]
    assert found == contents(third) | {"notes.txt": "mine", "tables/mine.csv": "mine"}


def test_a_private_draft_does_not_make_a_private_report(second, tmp_path):
    for path in second.rglob("*"):
        path.chmod(0o700)
    out = write(tmp_path / "shared", {"notes.txt": "mine"})
    folder.publish(second, out)
    assert (out / folder.PAGE).stat().st_mode == (out / "notes.txt").stat().st_mode
    assert (out / folder.TABLES).stat().st_mode == out.stat().st_mode


def test_a_file_is_no_folder(out):
    with pytest.raises(ValueError, match=r"notes\.txt' is not a folder"):
        folder.check(out / "notes.txt" / "results")
