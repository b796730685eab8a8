from pipelines.shop.replay import replay
from tests.updates.logs import TITLES, visits


def test_nightly_updates_of_a_dirty_feed_end_where_a_fresh_training_does(tmp_path):
    # The new range arrives only in the replayed days, so a model that learned nothing from them would fail.
    half = [row for row in visits(range(12), 50) if int(row[1][1:]) % 6 < 3]
    found = replay(half + visits(range(12, 19), 50), TITLES, tmp_path, nights=5, scored_days=2, flood=40_000, dim=16)
    assert (found.refused, found.extra_events) == ([], 0)
    assert found.judged >= 3
    assert found.recalls["updated"] > max(found.recalls["fresh"] - 0.03, found.recalls["first"] + 0.1)
    assert found.recalls["spoiled"] < found.recalls["updated"] - 0.05
    assert "refused" in found.bad_update
