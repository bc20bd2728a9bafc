"""A config as a team edited it, and the frames of the editor that it sets up."""

import re

import pytest

from hoi_backend.errors import ConfigError
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.connecting import with_roles
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_models.scene import Keyframe
from hoi_models.video import VideoInfo
from simulated_editor import CONFIG, Session

BOXES_ONLY = """<View><Video name="clip" value="$url" framerate="25"/><VideoRectangle name="rect" toName="clip"/>
<Labels name="kinds" toName="clip"><Label value="Person"/><Label value="Cup"/></Labels></View>"""


def test_a_config_of_the_teams_own_gets_what_it_can_show():
    editor = Session(BOXES_ONLY).editor
    assert {editor.label(region) for region in editor.regions} == {"Person", "Cup"}
    assert {(result["from_name"], result["to_name"]) for result in editor.save()} == {("rect", "clip")}


def test_a_noun_added_in_the_editor_goes_with_every_verb_that_takes_one():
    edited = CONFIG.replace('<Choice value="no object"', '<Choice value="teapot"/><Choice value="no object"')
    allowed = {verb.name for verb in parse_config(edited).ontology.verbs if verb.allows("teapot")}
    assert allowed == {"take", "put down", "hold", "pour", "cut"}


@pytest.mark.parametrize(
    ("xml", "advice"),
    [
        ("<View>", "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><View>&b;</View>', "not valid XML"),
        ('<View><Image name="i" value="$i"/></View>', "no <Video"),
        ('<View><Video name="v" value="$v"/><VideoRectangle name="b" toName="v"/></View>', "add <Labels>"),
        (CONFIG.replace('<Number name="onset"', '<Rating name="onset"'), "'onset' must be a number tag"),
        (CONFIG.replace('"Left"', '"Port"'), "needs the choices Left and Right"),
        (CONFIG.replace('value="take"', 'value="take" hoi-phase="soon"'), "'take' has a bad hoi- attribute"),
    ],
    ids=range(7),
)
def test_a_config_that_cannot_be_served_says_what_to_change(xml, advice):
    with pytest.raises(ConfigError, match=advice):
        parse_config(xml)


def test_configs_that_users_wrote(data):
    assert parse_config((data / "label_studio_configs/person_tracking.xml").read_text()).box_labels.options
    with pytest.raises(ConfigError, match="add <Labels>"):
        parse_config((data / "label_studio_configs/workplace_safety.xml").read_text())


@pytest.mark.parametrize(
    ("attribute", "task", "rate"),
    [
        ("$fps", {"fps": 29.97}, 29.97),
        ("$meta.fps", {"meta": {"fps": "50"}}, 50),
        ("25", {"fps": 60}, 25),
        ("0.04", {}, 25),
        ("$fps", {}, 24),
        ("$fps", {"fps": "30000/1001"}, 24),
        ("", {}, 24),
    ],
)
def test_the_rate_is_the_one_that_the_page_uses(attribute, task, rate):
    assert editor_rate(attribute, task) == rate


@pytest.mark.parametrize("rate", [10, 24, 29.97, 59.94])
def test_frames_survive_the_trip_through_seconds(rate):
    grid = FrameGrid(rate, VideoInfo(600, 640, 360, 30))
    frames = [*range(1, grid.frame_count, 37), grid.frame_count]
    assert [grid.frames((grid.seconds(n), grid.seconds(n + 1))) for n in frames] == [(n, n) for n in frames]


def test_a_box_is_hidden_in_its_gaps_and_after_its_end():
    box = (64.0, 36.0, 128.0, 180.0)
    keyframes = (Keyframe(0, box), Keyframe(1, box, gap_after=True), Keyframe(2, box), Keyframe(3, box))
    sequence = FrameGrid(24, VideoInfo(10, 640, 360, 30)).sequence(keyframes)
    assert [(key["frame"], key["enabled"]) for key in sequence] == [(1, True), (25, False), (49, True), (73, False)]
    assert [sequence[0][name] for name in ("x", "y", "width", "height")] == [10, 10, 10, 40]


def test_a_teams_own_names_get_roles_and_the_rest_of_the_config_stays():
    own = CONFIG.replace('name="verb"', 'style="a>b" name="action"').replace('value="Event"', "value='Step'")
    mapped = with_roles(own, {"verb": "action", "event-span": "Step"})
    assert parse_config(mapped).roles.items() >= {"verb": "action", "event-span": "Step", "noun": "noun"}.items()
    assert parse_config(mapped).ontology == parse_config(CONFIG).ontology
    assert (re.sub(' hoi-role="[a-z-]+"', "", mapped), with_roles(mapped, {"verb": "action"})) == (own, mapped)


@pytest.mark.parametrize(
    ("names", "advice"),
    [({"colour": "verb"}, "not a role"), ({"verb": "absent"}, "perRegion"), ({"onset": "noun"}, "must be a number")],
)
def test_a_role_that_cannot_be_given_says_why(names, advice):
    with pytest.raises(ConfigError, match=advice):
        with_roles(CONFIG, names)
