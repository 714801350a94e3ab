import gc

from exposim.simulation.core.arrays import _without_collecting


def test_collection_stays_on_when_one_thread_ends_compiling_as_another_begins(monkeypatch):
    first, is_enabled = _without_collecting(), gc.isenabled
    first.__enter__()

    def look_and_be_overtaken():
        seen = is_enabled()
        first.__exit__(None, None, None)
        return seen

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", look_and_be_overtaken)
        with _without_collecting():
            pass
    left_on = gc.isenabled()
    gc.enable()
    assert left_on
