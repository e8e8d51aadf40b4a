import pytest
from support.desktop import Desktop


@pytest.fixture
def desktop():
    with Desktop() as desktop:
        yield desktop
