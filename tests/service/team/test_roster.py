import pytest
from msgspec import structs

from service.errors import BadInputError
from service.scenario import Obstacle, Region, Scenario, Start, Target
from service.team.roster import check_roster, load_roster, map_digest

BOXES = Obstacle((8, 4), (1, 1, 1)), Obstacle((10, 4), (1, 1, 1))
HALL = Scenario(Region((0, 0, 0.5), (12, 6, 2.6)), Start((1, 1, 1)), Target(3, 0.2), BOXES)
ALPHA = '[[members]]\nname = "alpha"\naddress = "127.0.0.1:7001"\nstart = [1, 1, 1]\n'
TEAM = ALPHA + '[[members]]\nname = "bravo"\naddress = "127.0.0.1:7002"\nstart = [3.4, 1, 1]\n'


def checked(folder, text):
    (path := folder / "team.toml").write_text(text)
    check_roster(roster := load_roster(path), HALL, path)
    return roster


@pytest.mark.parametrize("address", ["127.0.0.1:7002", "[::1]:7002", "Bravo.invalid:7002", "localhost:7002"])
def test_a_team_file_loads_with_its_defaults(tmp_path, address):
    roster = checked(tmp_path, TEAM.replace("127.0.0.1:7002", address))
    assert (roster.names, roster.lease_s, roster.separation_m) == (["alpha", "bravo"], 120, 1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (ALPHA, "2 to 32"),
        (ALPHA * 33, "at most 32"),
        ("lease_s = 99\n" + TEAM, "lease_s is 99.*at least 100"),
        ("separation_m = 0.9\n" + TEAM, "separation_m is 0.9.*at least 1"),
        (TEAM.replace("bravo", "Alpha"), r"different from members\[0\].name"),
        (TEAM.replace("bravo", "../bravo"), r"members\[1\].name is '../bravo'"),
        (TEAM.replace("7002", "7001"), r"different from members\[0\].address"),
        *(
            (TEAM.replace("127.0.0.1:7002", address), r"members\[1\].address is .* with a port")
            for address in (
                "127.0.0.1",
                "tcp/localhost:1",
                "localhost:1#a=b",
                "0.0.0.0:1",
                "127.0.1:1",
                "a:65536",
            )
        ),
        (TEAM.replace("3.4, 1", "13, 1"), "within the region"),
        (TEAM.replace("3.4, 1", "8, 3.3"), r"side of the box at \[8"),
        (TEAM.replace("3.4, 1", "2.5, 1"), "further from the start of alpha; 2.4 m"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, complaint):
    with pytest.raises(BadInputError, match=f"team.toml: .*{complaint}"):
        checked(tmp_path, text)


def test_the_maps_digest_ignores_order_and_rounding_but_not_a_centimetre():
    def digest(*boxes):
        return map_digest(structs.replace(HALL, obstacles=boxes))

    assert digest(BOXES[1], Obstacle((8 + 1e-9, 4.0), (1, 1, 1))) == digest(*BOXES)
    assert digest(Obstacle((8.01, 4), (1, 1, 1)), BOXES[1]) != digest(*BOXES)
