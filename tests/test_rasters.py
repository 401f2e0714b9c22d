import json
from functools import partial

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.enums import ColorInterp

import zoomscout
from benchmarks.peak import peak_gigabytes
from tests.helpers import (
    ROOT,
    assert_boxes,
    assert_one_line,
    bright,
    counting,
    scattered,
    scene,
    stand_in,
    stand_in_line,
)
from tests.media import write_raster
from zoomscout import Finder, ImageError, ResultsFile, ZoomscoutError, boxes
from zoomscout.sources.photo import open_photo
from zoomscout.sources.pieces import MARGIN, _blocks
from zoomscout.sources.raster import Raster

SQUARE = 1700, 300, 1740, 340
ZOOMS = pytest.mark.parametrize("zoom", ["tiles", "auto"])


def features(path, result):
    with ResultsFile(path) as file:
        file.write(result)
    return json.loads(path.read_text())["features"]


@given(st.tuples(st.integers(1, 40_000), st.integers(1, 40_000)))
def test_blocks_cover_a_raster_and_overlap(size):
    blocks = boxes.as_boxes(_blocks(size, 3840))
    assert boxes.covered_area(blocks) == size[0] * size[1]
    assert blocks[:, 2:].max(0).tolist() == list(size)
    assert boxes.sides(blocks).max() <= 3840 + 2 * MARGIN
    cores = blocks - MARGIN * boxes.OUTWARD * (blocks != [0, 0, *size])
    assert boxes.area(cores).sum() == size[0] * size[1]


def test_a_huge_raster_is_searched_and_drawn_in_little_memory(tmp_path):
    box = 59_950, 59_950, 59_990, 59_990
    path, out = (
        write_raster(tmp_path / "a.tif", (60_000, 60_000), [box], count=1),
        tmp_path / "a.jsonl",
    )
    line = stand_in_line("detect", path, "--out", out, "--draw", tmp_path / "look")
    assert peak_gigabytes(line, ROOT) < 2
    record = json.loads(out.read_text())
    assert np.abs(np.subtract([x["box"] for x in record["detections"]], [box])).max() <= 1
    assert record["looks"] < 5
    assert Image.open(tmp_path / "look" / "a.jpg").width == 2400


@ZOOMS
def test_no_box_is_cut_or_doubled_where_blocks_meet(tmp_path, zoom):
    """The four blocks overlap from 2,120 to 2,280."""
    shapes = [(x, 200 * n + 50, x + 40, 200 * n + 90) for n, x in enumerate(range(2070, 2300, 30))]
    shapes += [(2100, 2100, 2300, 2300), (1500, 3000, 2900, 3700), (300, 2260, 330, 2290)]
    result = Finder(bright, zoom=zoom)(write_raster(tmp_path / "a.tif", (4400, 4400), shapes))
    assert (result.width, result.coverage.share) == (4400, 1)
    assert_boxes(result, shapes, 3)


def test_evidence_carries_across_blocks_and_a_failed_audit_reopens_them(tmp_path):
    """In the last raster the objects are too small for the survey."""
    random, size, finder = (
        np.random.default_rng(0),
        (12_000, 1400),
        Finder(partial(bright, smallest=7)),
    )
    places = scattered(random, size, 400), scattered(random, (1400, 1400), 900, side=8)
    first, last = (
        write_raster(
            tmp_path / f"{n}.tif", extent, fill=scene(extent, shapes).clip(min=9)[None, ..., 0]
        )
        for n, (extent, shapes) in enumerate(zip([size, (4000, 1400)], places, strict=True))
    )
    finder._searcher.auto.cues[0].audit_share = 0  # so that no audit clears the first
    assert_boxes(result := finder(first), places[0], 1.5)
    assert result.coverage.share < 1
    assert result.coverage.recall[0] > 0.95
    finder._searcher.auto.cues[0].audit_share = 1
    results = {each.image: each for each in finder.stream([last])}
    assert results[str(first)].coverage.revised
    assert results[str(first)].coverage.share == 1
    assert (finder.summary.images, finder.summary.objects) == (2, 1300)


def test_two_misses_in_one_block_do_not_undo_the_evidence_of_the_others(tmp_path):
    """The blocks are searched in the order first, third, second, fourth."""
    size, outcomes = (15_000, 1400), []
    plain = scattered(np.random.default_rng(0), (3600, 1400), 120)
    shapes = [*plain, *np.add(plain, (7650, 0, 7650, 0))]
    shapes += [(x, 700, x + 8, 708) for x in (5400, 5460)]
    path = write_raster(
        tmp_path / "a.tif", size, fill=scene(size, shapes).clip(min=9)[None, ..., 0]
    )
    finder = Finder(partial(bright, smallest=7))
    finder._searcher.auto.cues[0].audit_share, finder.on_outcome = 0.6, outcomes.append
    finder(path)
    assert sum(trial.reach is None for trial in finder.evidence.trials) == 2
    assert not any(outcome.failed for outcome in outcomes)
    assert outcomes[-1].result.coverage.share < 1


@ZOOMS
@pytest.mark.parametrize("kind", ["nodata", "nan", "alpha", "mask"])
def test_nodata_never_reaches_the_detector(tmp_path, kind, zoom):
    values = np.moveaxis(scene((3200, 800), [SQUARE], 200).clip(min=9), -1, 0)
    values[:, :, :1600], valid = 255, np.tile(np.arange(3200) >= 1600, (800, 1)).astype("u1") * 255
    profile = {"nodata": 255} if kind == "nodata" else {}
    if kind == "nan":
        values = np.where(valid, values, np.nan).astype("f4")
    if kind == "alpha":
        values, profile = np.r_[values, valid[None]], {"photometric": "rgb", "alpha": "yes"}
    path = write_raster(tmp_path / "a.tif", (3200, 800), fill=values, **profile)
    if kind == "mask":
        with rasterio.open(path, "r+") as raster:
            raster.write_mask(valid)
    detector, crops = counting()
    assert_boxes(Finder(detector, zoom=zoom)(path), [SQUARE], 1)
    assert all(crop.any() for crop in crops)


@ZOOMS
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
def test_zeros_are_valid(tmp_path, dtype, zoom):
    box = 2970, 100, 3000, 130
    path = write_raster(tmp_path / "a.tif", (3000, 2000), [box], 250, dtype=dtype)
    assert_boxes(Finder(bright, zoom=zoom)(path), [box], 1)


def test_bands_are_in_natural_order_with_one_stretch(data, tmp_path):
    sample = data / "samples" / "geotiff" / "RGBA.uint16.tif"
    assert 0.49 < (open_photo(sample).pixels.max(axis=2) == 0).mean() < 0.53
    rasterio.shutil.copy(sample, path := tmp_path / "a.tif", "GTiff")
    with rasterio.open(path, "r+") as file:  # the sample itself has one value throughout
        ramp = np.broadcast_to(np.linspace(100, 10_000, file.width), file.shape)
        file.write(np.array([ramp / 4, ramp / 2, ramp, np.full(file.shape, 255)], np.uint16))
    whole = open_photo(path).pixels
    assert whole[200, 317].tolist() == pytest.approx([128, 63, 30], abs=4)
    window = Raster(str(path)).read((300, 200, 364, 264), (64, 64))
    assert np.array_equal(window, whole[200:264, 300:364])


def test_a_raster_with_nothing_on_it_has_a_result(tmp_path):
    result = Finder(bright)(write_raster(tmp_path / "a.tif", (5000, 400)))
    assert features(tmp_path / "a.geojson", result) == []
    assert json.loads((tmp_path / "a.geojson").read_text())["images"][0]["width"] == 5000


def test_the_noise_of_an_empty_sea_is_not_stretched_into_objects(tmp_path):
    sea = np.random.default_rng(0).normal(500, 15, (3, 1000, 1000)).astype(np.uint16)
    path = write_raster(tmp_path / "a.tif", (1000, 1000), [box := (70, 70, 90, 90)], 5000, sea)
    assert_boxes(Finder(bright)(path), [box], 1)


def test_near_infrared_is_not_taken_for_alpha(tmp_path):
    values = np.moveaxis(scene((2000, 500), [SQUARE]).clip(min=9), -1, 0)
    infrared = np.where(values[:1] > 9, 0, np.arange(2000) % 200).astype(np.uint8)
    path = write_raster(tmp_path / "a.tif", (2000, 500), fill=np.r_[values, infrared])
    assert_boxes(Finder(bright)(path), [SQUARE], 1)


def test_a_black_object_is_not_taken_for_a_gap(tmp_path):
    values = np.moveaxis(255 - scene((2000, 500), [SQUARE]), -1, 0)
    path = write_raster(tmp_path / "a.tif", (2000, 500), fill=values)
    assert_boxes(Finder(lambda crops: bright([255 - x for x in crops]))(path), [SQUARE], 1)


def test_bands_can_be_named_and_are_never_guessed(tmp_path):
    values = np.full((6, 400, 400), 500, np.uint16)
    values[4, 100:140, 50:90] = 9000
    path = write_raster(tmp_path / "a.tif", (400, 400), fill=values)
    with pytest.raises(ImageError, match="--bands"):
        Finder(bright)(path)
    with pytest.raises(ImageError, match="no band 7"):
        Finder(bright, bands=[7])(path)
    assert_boxes(zoomscout.detect(path, bright, bands="5,2,1"), [(50, 100, 90, 140)])
    assert not len(Finder(bright, bands="5", stretch="0,60000")(path))
    with rasterio.open(path, "r+") as raster:
        raster.descriptions = "coast", "Blue", "Green", "NIR", "Red", "SWIR"
    assert len(Finder(bright)(path)) == 1


def test_a_palette_is_applied(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", (2000, 500), [SQUARE], 1, count=1, photometric="palette"
    )
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {0: (9, 9, 9, 255), 1: (250, 0, 0, 255)})
        assert raster.colorinterp == (ColorInterp.palette,)
    assert_boxes(Finder(bright)(path), [SQUARE], 1)


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.vrt", "VRT", {}),
        ("cog.tif", "COG", {}),
        ("big.TIFF", "GTiff", {"bigtiff": "yes"}),
        ("a.jp2", "JP2OpenJPEG", {"reversible": "yes"}),
    ],
)
def test_kinds_of_file(tmp_path, name, driver, options):
    rasterio.shutil.copy(
        write_raster(tmp_path / "a.tif", (4500, 600), [SQUARE]), tmp_path / name, driver, **options
    )
    assert_boxes(result := Finder(bright)(tmp_path / name), [SQUARE], 1)
    assert result.georeference.crs == "EPSG:32633"


def test_small_pictures_come_from_the_overviews(tmp_path):
    path = write_raster(tmp_path / "a.tif", (2048, 2048), [(0, 0, 2048, 2048)], 50)
    with rasterio.open(path, "r+") as raster:
        raster.build_overviews([4])
    with rasterio.open(path, "r+") as raster:
        raster.write(np.full((3, 2048, 2048), 200, np.uint8))
    assert Raster(str(path)).read((0, 0, 2048, 2048), (256, 256)).max() == 50


def test_a_damaged_block_is_named_and_the_rest_is_kept(tmp_path):
    noise = np.random.default_rng(0).integers(1, 99, (1, 6000, 300), np.uint8)
    noise[0, 100:140, 100:140] = 255
    rasterio.shutil.copy(
        write_raster(tmp_path / "a.tif", (300, 6000), fill=noise),
        path := tmp_path / "b.tif",
        "GTiff",
    )
    path.write_bytes(path.read_bytes()[:-9000])
    errors, finder = [], Finder(bright)
    (result,) = finder.stream([path], errors.append)
    assert "b.tif" in str(*errors)
    assert_boxes(result, [(100, 100, 140, 140)], 1)
    assert (result.coverage.share, finder.summary.recall) == (0.5, None)


@pytest.mark.parametrize("turn", [0, 30, 180])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326"])
def test_geojson_is_in_longitude_and_latitude(tmp_path, crs, turn):
    centre, pixel = ((500_000, 5_000_000), 0.5) if crs == "EPSG:32633" else ((15, 45.15348), 1e-5)
    A = rasterio.Affine
    transform = (
        A.translation(*centre)
        @ A.rotation(turn)
        @ A.scale(pixel, pixel * (-1) ** (turn < 99))
        @ A.translation(-1720, -320)
    )
    path = write_raster(tmp_path / "a.tif", (2000, 500), [SQUARE], crs=crs, transform=transform)
    (feature,) = features(tmp_path / "a.geojson", Finder(bright)(path))
    polygon = shapely.geometry.shape(feature["geometry"])
    assert polygon.centroid.coords[0] == pytest.approx((15, 45.15348), abs=2e-5)
    assert polygon.exterior.is_ccw
    assert feature["properties"]["label"] == "shape"


def test_geojson_opens_in_gdal_and_is_cut_at_the_antimeridian(tmp_path):
    import pyogrio

    transform = rasterio.Affine(1e-4, 0, 180 - 0.172, 0, -1e-4, -16)
    path = write_raster(
        tmp_path / "a.tif", (2000, 500), [SQUARE], crs="EPSG:4326", transform=transform
    )
    features(tmp_path / "a.geojson", Finder(bright)(path))
    about, _, (shape,), _ = pyogrio.raw.read(tmp_path / "a.geojson")
    east, west = shapely.from_wkb(shape).geoms
    assert about["crs"] == "EPSG:4326"
    assert east.bounds == pytest.approx((179.998, -16.034, 180, -16.03), abs=2e-4)
    assert west.bounds == pytest.approx((-180, -16.034, -179.998, -16.03), abs=2e-4)


def test_geojson_needs_a_georeference(tmp_path):
    Image.new("RGB", (99, 99)).save(tmp_path / "a.tif")
    done = stand_in("detect", tmp_path / "a.tif", "--out", tmp_path / "a.geojson")
    assert_one_line(done, "a.tif", "no georeference")
    assert [each.name for each in tmp_path.iterdir()] == ["a.tif"]


@ZOOMS
@pytest.mark.parametrize(
    "kind", ["text", "corners", "array", "mask", "half", "degrees", "crs", "map mask"]
)
def test_nothing_outside_the_area_is_looked_at(tmp_path, kind, zoom):
    size, corners = (5000, 1000), [(1500, 100), (2600, 100), (1500, 900)]
    values = scene(size, [SQUARE], 200).clip(min=9) | scene(
        size, [(2400, 700, 2440, 740), (4000, 50, 4040, 90)]
    )
    path = write_raster(tmp_path / "a.tif", size, fill=np.moveaxis(values, -1, 0))
    place, outline = Raster(str(path)).georeference, np.array(corners, float)
    mask = shapely.contains_xy(shapely.Polygon(corners), *np.meshgrid(*map(np.arange, size)))
    area = {"text": "1500,100 2600,100 1500,900", "corners": corners, "array": mask}.get(kind)
    if kind in ("mask", "half"):
        Image.fromarray(mask[:: 1 + (kind == "half"), :: 1 + (kind == "half")]).save(
            area := tmp_path / "mask.png"
        )
    if kind == "map mask":
        area = write_raster(
            tmp_path / "mask.tif", (3000, 1000), fill=mask[None, :, :3000].astype("u1")
        )
    if kind in ("degrees", "crs"):
        ring = place.on_map(outline) if kind == "crs" else place.in_degrees(outline)
        named = (
            {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}}
            if kind == "crs"
            else {}
        )
        document = {"features": [{"geometry": shapely.geometry.mapping(shapely.Polygon(ring))}]}
        (area := tmp_path / "area.geojson").write_text(json.dumps(document | named), "utf-8-sig")
    detector, crops = counting()
    assert_boxes(result := Finder(detector, area=area, zoom=zoom)(path), [SQUARE], 1)
    assert {int(crop.max()) for crop in crops} <= {9, 200}
    assert (len(crops), result.coverage.share) < (9, 1.1)
    assert result.coverage.share == 1


def test_a_bad_area_is_named(tmp_path):
    for area, cause in ("1,2,3", "not a polygon"), ("0,0 5,5 9,9", "encloses nothing"):
        with pytest.raises(ZoomscoutError, match=cause):
            Finder(bright, area=area)
    with pytest.raises(ImageError, match="no georeference"):
        Finder(bright, area=zoomscout.Area(shapely.box(0, 0, 1, 1), "EPSG:4326"))(
            scene((99, 99), [])
        )
    with pytest.raises(ImageError, match="proportions"):
        Finder(bright, area=np.ones((50, 99)))(scene((99, 99), []))
