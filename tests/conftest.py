"""Every test runs with a disk cache of the session's own, and shares even the smallest loop among threads."""

from collections.abc import Iterator

import pytest

from aliquot.runtime import threads

THREADS = 3
"""An odd number, so that loops seldom divide evenly."""


@pytest.fixture(autouse=True, scope="session")
def private_environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("ALIQUOT_NUM_THREADS", raising=False)
        yield


@pytest.fixture(autouse=True)
def eager_threads() -> None:
    """Also undoes whatever the previous test set."""
    threads.set_num_threads(THREADS)
    threads.set_least_nanoseconds(0)
