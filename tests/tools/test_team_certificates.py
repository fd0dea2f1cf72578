import json

import pytest
from click.testing import CliRunner
from cryptography import x509

from service.team import extra
from service.team.certificates import check_folder
from service.team.roster import load_roster
from tests.service.team.test_roster import TEAM
from tools.cli.main import main


@pytest.fixture
def make(tmp_path):
    (path := tmp_path / "team.toml").write_text(TEAM.replace("127.0.0.1:7002", "Bravo.invalid:7002"))
    return lambda out: CliRunner().invoke(
        main, ["team", "certificates", str(path), "--out", str(out), "--json"]
    )


def test_each_member_gets_a_private_folder_that_is_valid_on_any_date(make, tmp_path):
    out = tmp_path / "keys"
    assert json.loads(make(out).stdout) == {name: str(out / name) for name in ("alpha", "bravo")}
    for member in load_roster(tmp_path / "team.toml").members:
        check_folder(out / member.name, member)
        assert (out / member.name / "key.pem").stat().st_mode & 0o777 == 0o600
        for file in ("authority.pem", "certificate.pem"):
            made = x509.load_pem_x509_certificate((out / member.name / file).read_bytes())
            assert made.not_valid_before_utc.timestamp() == 0 and made.not_valid_after_utc.year == 9999
    assert sum(b"PRIVATE KEY" in path.read_bytes() for path in out.rglob("*.pem")) == 2


def test_nothing_is_written_if_one_members_folder_exists(make, tmp_path):
    (key := tmp_path / "keys" / "bravo" / "key.pem").parent.mkdir(parents=True)
    key.write_text("old")
    result = make(tmp_path / "keys")
    assert result.exit_code == 2 and "never overwritten" in result.stderr
    assert key.read_text() == "old" and not (tmp_path / "keys" / "alpha").exists()


def test_a_file_is_no_place_for_them(make, tmp_path):
    result = make(tmp_path / "team.toml")
    assert result.exit_code == 2 and "must be a folder" in result.stderr


def test_a_missing_library_is_named(make, tmp_path, monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda _: None)
    result = make(tmp_path / "keys")
    assert result.exit_code == 2 and "pip install cryptography" in result.stderr
