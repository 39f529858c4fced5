"""The check that an extra's libraries are installed, at supported versions."""

from importlib import metadata

import pytest

from symverify import errors


@pytest.fixture
def set_mcp_version(monkeypatch):
    def set_version(version):
        monkeypatch.setattr(errors, "find_spec", lambda _: version)
        monkeypatch.setattr(metadata, "version", lambda _: version)

    return set_version


@pytest.mark.parametrize(("version", "cause"), [(None, "mcp is missing"), ("1.26.0", "mcp 1.26.0 is older than 2.")])
def test_a_missing_or_outdated_library_is_named(set_mcp_version, version, cause):
    set_mcp_version(version)
    with pytest.raises(errors.MissingExtraError, match=rf"{cause}.*pip install '\.\[mcp\]'"):
        errors.require_extra("mcp")


@pytest.mark.parametrize(
    ("version", "is_supported"),
    [("2.2", True), ("2.2.0", True), ("2.10.0", True), ("2.2.0+cpu", True), ("2.1.9", False), ("2.1.0rc3", False)],
)
def test_versions_are_compared_numerically(set_mcp_version, monkeypatch, version, is_supported):
    set_mcp_version(version)
    monkeypatch.setattr(metadata, "requires", lambda _: ["mcp-types>=9", 'mcp<3,>=2.2; extra == "mcp"'])
    assert (errors._describe_outdated_library("mcp") is None) == is_supported
