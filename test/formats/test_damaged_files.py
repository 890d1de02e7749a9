import pytest
from mutating import survives, targets


@pytest.mark.filterwarnings("error")
def test_damaged_files_are_read_or_refused_cleanly(tmp_path):
    for name, (content, read) in targets(tmp_path).items():
        read(content)
        assert not all([survives(content, read, seed) for seed in range(25)]), name  # noqa: C419 (every seed runs)
