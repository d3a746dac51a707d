import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from sparseadd.support.compiling import entry_point


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_cache_file_is_replaced(cache, ending, share):
    entry_point(double)(1)
    [path] = cache.rglob(f"*.{ending}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    for hits in (0, 1):
        compiled = entry_point(double)
        assert compiled(2) == 4
        assert compiled.stats.cache_hits.total() == hits


def test_a_full_disk_does_not_stop_a_fit(monkeypatch):
    def full(*args):
        raise OSError("No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert entry_point(double)(2) == 4
