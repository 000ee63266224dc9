import pytest

from benchmarks.paper.cache import Task, fingerprint


def test_the_key_follows_code_and_settings_but_not_wording(tmp_path):
    def key(source, setting=1):
        (tmp_path / "method.py").write_text(source)
        return fingerprint(["*.py"], setting, root=tmp_path)

    first = key('"""Old words."""\nSTEPS = 3\n')
    assert key('"""New words."""\n\nSTEPS  = 3  # why\n') == first
    assert key('"""Old words."""\nSTEPS = 4\n') != first
    assert key('"""Old words."""\nSTEPS = 3\n', setting=2) != first


def test_a_source_that_has_moved_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.py"):
        fingerprint(["gone.py"], root=tmp_path)


def test_an_interrupted_task_keeps_the_last_result(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    first = Task(tmp_path / "result.json", "old", lambda: {"answer": 1})
    assert not first.is_current()
    first.run()
    second = Task(first.path, "new", interrupted)
    with pytest.raises(KeyboardInterrupt):
        second.run()
    assert first.is_current()
    assert not second.is_current()
    assert second.stored()["answer"] == 1
