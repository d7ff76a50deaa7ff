import pytest

from helpers.host.knowledge_files import RETRY_SECONDS, Place, Sources


@pytest.fixture
def place(tmp_path):
    (tmp_path / "a.md").write_text("First.")
    return Place(str(tmp_path), "**/*", recursive=True)


@pytest.fixture
def sources(place):
    sources = Sources()
    sources.add(place)
    return sources


def looks(sources, place, count):
    return [sources.is_due(place.stamps(), 0) for _ in range(count)]


def test_an_editors_own_files_start_no_import(sources, place, tmp_path):
    for name in (".a.md", "a.md.swp", "b.pdf.part"):
        (tmp_path / name).write_text("Half")
    assert looks(sources, place, 3) == [False] * 3


@pytest.mark.parametrize("name", ["a.md", "new.txt"])
def test_a_file_is_due_only_once_it_has_stopped_growing(sources, place, tmp_path, name):
    for size in range(1, 4):
        (tmp_path / name).write_text("x" * size)
        assert looks(sources, place, 1) == [False]
    assert looks(sources, place, 1) == [True]


def test_a_file_that_never_rests_holds_back_no_other(sources, place, tmp_path):
    (tmp_path / "a.md").unlink()
    due = []
    for size in range(2):
        (tmp_path / "log.txt").write_text("x" * size)
        due += looks(sources, place, 1)
    assert due == [False, True]


def test_a_file_that_was_put_off_is_due_although_it_is_as_the_import_found_it(sources, place, tmp_path):
    sources.look_again_at(str(tmp_path / "a.md"))
    assert looks(sources, place, 2) == [False, True]


def test_a_file_that_found_no_embedder_is_tried_again_after_a_pause(sources, place):
    sources.owed.add("a.md")
    times = (1, RETRY_SECONDS, RETRY_SECONDS + 1)
    assert [sources.is_due(place.stamps(), now) for now in times] == [False, False, True]
