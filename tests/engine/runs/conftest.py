import pytest

from .projects import small_project


@pytest.fixture
def project(tmp_path):
    return small_project(tmp_path / "small")
