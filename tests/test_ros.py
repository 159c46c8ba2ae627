from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import ndimage

import hallucinate_jax as hj
from hallucinate_jax.formats.grid_files import find_grids, read_values, write_file
from hallucinate_jax.inference.predictor import Predictor
from hallucinate_jax.main import run

YAML = """image: room.pgm
resolution: 0.1
origin: [-1.5, 2.0, 0.3]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.25
"""


@pytest.fixture(autouse=True)
def room(tmp_path, monkeypatch):
    """Works beside room.yaml, a corridor with open ends, and returns its classes."""
    monkeypatch.chdir(tmp_path)
    grid = np.full((150, 220), 255, np.uint8)
    grid[40:110, 60:160] = 0
    grid[40:110, 61:159] = 1
    Image.fromarray(np.uint8([3, 253, 205])[np.minimum(grid, 2)]).save("room.pgm")
    Path("room.yaml").write_text(YAML)
    return grid


def classes(path):
    return read_values(Path(path), 2, ()).grids[0]


def as_map_server_loads(path):
    fields = yaml.safe_load(Path(path).read_bytes())
    grey = np.asarray(Image.open(Path(path).parent / fields["image"])) / 255
    occupancy = grey if fields["negate"] else 1 - grey
    return np.select(
        [occupancy > fields["occupied_thresh"], occupancy < fields["free_thresh"]], [0, 1], 255
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_205_is_unknown_however_the_yaml_was_saved(room, encoding):
    Path("room.yaml").write_text(YAML, encoding, newline="\r\n")
    assert find_grids(".") == [Path("room.yaml")]
    np.testing.assert_array_equal(classes("room.yaml"), room)


@pytest.mark.parametrize(
    ("change", "pixels"),
    [
        ("negate: 1", np.uint8([255, 0, 128])),
        ("mode: raw", np.uint8([100, 0, 255])),
        ("mode: scale", np.uint8([[0, 255], [255, 255], [255, 0]])),
        ("mode: trinary", np.uint8([[9, 0, 0], [250, 255, 255], [200, 205, 210]])),
    ],
)
def test_each_mode_reads_and_writes_alike(room, change, pixels):
    Image.fromarray(pixels[np.minimum(room, 2)]).save("room.png")
    Path("room.yaml").write_text(YAML.replace("pgm", "png").replace("negate: 0", change))
    file = read_values(Path("room.yaml"), 2, ())
    np.testing.assert_array_equal(file.grids[0], room)
    room[:5], room[5:9] = 0, 1
    write_file(file._replace(path=Path("out.yaml"), grids=room[None]))
    np.testing.assert_array_equal(classes("out.yaml"), room)


def test_a_map_is_filled_only_near_what_was_seen_and_keeps_its_metadata(room, road_run):
    assert run(["complete", str(road_run), "room.yaml", "--output=out/new.yaml"]) == 0
    fields, before = yaml.safe_load(Path("out/new.yaml").read_text()), yaml.safe_load(YAML)
    assert fields == before | {"image": "new.pgm", "free_thresh": 0.196}
    loaded = as_map_server_loads("out/new.yaml")
    assert (loaded == 255)[ndimage.distance_transform_edt(room == 255) > 10].all()
    assert (loaded[36:40, 80:140] != 255).all()
    np.testing.assert_array_equal(loaded, hj.load(road_run).complete("room.yaml").grid)
    old, new = (np.asarray(Image.open(name)) for name in ("room.pgm", "out/new.pgm"))
    assert (old == new)[room != 255].all()
    assert (hj.load(road_run).complete("room.yaml", reach=np.inf).grid != 255).all()


def test_free_space_grows_through_an_opening_but_not_through_a_wall(room, road_run, monkeypatch):
    def all_free(self, function, grids, seed):
        return np.broadcast_to(np.float32([0.1, 0.9]), (*grids.shape, 2))

    monkeypatch.setattr(Predictor, "call", all_free)
    result = hj.load(road_run).complete("room.yaml")
    assert (result.grid[30:40, 61:159] == 1).all()
    assert (result.grid[50:100, :60] == 255).all()
    np.testing.assert_array_equal(result.guessed, result.grid != room)


def test_a_plain_grid_can_be_written_as_a_map(room, road_run):
    np.save("grid.npy", room)
    assert run(["complete", str(road_run), "grid.npy", "--output=out.yaml"]) == 0
    assert yaml.safe_load(Path("out.yaml").read_text())["resolution"] == 0.5
    np.testing.assert_array_equal(
        as_map_server_loads("out.yaml"), hj.load(road_run).complete(room).grid
    )


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (YAML, ["--output=room.yml"], "room.pgm: is an input"),
        (YAML, ["--output=."], "is an input"),
        (YAML, ["--output=a.yaml", "--legend=0=1"], "leave out --legend"),
        (YAML.replace("room.pgm", "map.pgm"), ["--output=a.yaml"], "map.pgm, which does not exist"),
        (YAML.replace("0.1", "0,1"), ["--output=a.yaml"], "resolution: '0,1' is not a number"),
        (YAML.replace("0.1", "0"), ["--output=a.yaml"], "must be above 0"),
        (YAML + "mode: binary", ["--output=a.yaml"], "not trinary, scale or raw"),
        ("image: [", ["--output=a.yaml"], "cannot be read"),
        ("- a list", ["--output=a.yaml"], "is not a ROS map"),
    ],
)
def test_bad_maps_get_one_line_and_change_nothing(road_run, capsys, text, flags, message):
    Path("room.yaml").write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(["complete", str(road_run), "room.yaml", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["columbia", "g4s_y2"])
def test_real_maps_read_as_map_server_reads_them(real_data, name):
    path = real_data / f"formats/ros/{name}.yaml"
    np.testing.assert_array_equal(classes(path), as_map_server_loads(path))
