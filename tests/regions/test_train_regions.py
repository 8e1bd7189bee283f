from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from regions.scenes import mosaic, nested
from skimage.measure import label

from napari_sslm import as_image, load_region_weights, metrics, segment_regions, train_regions
from napari_sslm.cli import main
from napari_sslm.regions import learning, training
from napari_sslm.regions.weights import default_weights


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(training, "_ENOUGH_SUPERPIXELS", 1)
    monkeypatch.setattr(learning, "_TUNING_STEPS", 120)


def test_coarse_labels_give_coarse_regions_and_fine_labels_fine_ones():
    images, fine, coarse = zip(*(nested(seed) for seed in range(3)), strict=True)
    counts = []
    for truths, others in ((coarse, fine), (fine, coarse)):
        weights = train_regions(images[:2], truths[:2])
        labels = segment_regions(images[2], weights=weights).labels
        assert metrics.covering(labels, label(truths[2])) > metrics.covering(labels, label(others[2])) + 0.25
        counts.append(
            [segment_regions(images[2], weights=weights, method=m).n_regions for m in ("merge", "pitman-yor")]
        )
    assert max(counts[0]) <= 7
    assert min(counts[1]) >= 15


def test_training_from_scratch_learns_without_the_default_weights(monkeypatch):
    monkeypatch.setattr(training, "default_weights", None)
    monkeypatch.setattr(training, "_VARIANTS", 1)
    monkeypatch.setattr(learning, "_FRESH", (((8,), 300, 1e-3),) * 4)
    monkeypatch.setattr(learning, "_MOST_PAIRS", 10_000)
    images, truths = zip(*(mosaic((40, 40), seed=seed) for seed in range(21)), strict=True)
    weights = train_regions(images[1:], [np.stack([one, one]) for one in truths[1:]], from_scratch=True)
    assert metrics.covering(segment_regions(images[0], weights=weights).labels, truths[0]) > 0.9


def test_one_partly_labelled_volume_is_enough_and_keeps_its_physical_size():
    image, truth = mosaic((16, 40, 40))
    weights = train_regions(as_image(image, spacing=(2, 1, 1), unit="um"), truth * (np.arange(40) < 30))
    assert metrics.covering(segment_regions(image, weights=weights, spacing=(2, 1, 1)).labels, truth) > 0.9
    assert weights.width_for(as_image(image, spacing=500, unit="nm")) == pytest.approx(2 * weights.superpixel_size)
    assert weights.width_for(as_image(image)) == weights.superpixel_size


def test_objects_on_zero_ask_what_zero_means():
    y, x = np.indices((96, 96))
    objects = label(np.hypot(y % 32 - 16, x % 32 - 16) < 9)
    image = (objects > 0) + np.random.default_rng(0).normal(0, 0.1, objects.shape)
    with pytest.raises(ValueError, match="zero='background'"):
        train_regions(image, objects)
    with pytest.raises(ValueError, match="no two labels touch"):
        train_regions(image, objects * (y % 32 == 16), zero="unlabelled")
    weights = train_regions(image, objects > 0, zero="background")
    assert metrics.covering(segment_regions(image, weights=weights).labels, objects + 1) > 0.95


def test_bad_training_input_is_named():
    image, truth = mosaic()
    for labels in (0 * truth, 0 * truth + 3, truth == 1):
        with pytest.raises(ValueError, match="fewer than two segments"):
            train_regions(image, labels)
    with pytest.raises(ValueError, match="shape"):
        train_regions(image, truth[1:])
    with pytest.raises(ValueError, match="one entry for each"):
        train_regions([image, image], [truth])
    with pytest.raises(ValueError, match="needs 20 labelled images"):
        train_regions(image, truth, from_scratch=True)


def test_saved_weights_give_the_same_regions_and_damage_is_named(tmp_path):
    image, path = nested(0)[0], tmp_path / "field.sslmr"
    weights = replace(default_weights(), offset=-1.5, superpixel_size=6.0)
    weights.save(path)
    assert np.array_equal(segment_regions(image, weights=path).labels, segment_regions(image, weights=weights).labels)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        load_region_weights(path)


def sslm(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_commands_train_and_apply(tmp_path):
    image, truth = mosaic()
    tifffile.imwrite(tmp_path / "a.tif", image.astype(np.float32))
    tifffile.imwrite(tmp_path / "a_labels.tif", truth.astype(np.uint8))
    weights, out = tmp_path / "w" / "field.sslmr", tmp_path / "out"
    assert sslm("train-regions", tmp_path, "--labels", tmp_path, "--out", weights).exit_code == 0
    assert "exists already" in sslm("train-regions", tmp_path, "--labels", tmp_path, "--out", weights).output
    command = ("regions", tmp_path / "a.tif", "--weights", weights, "--out", out, "--method", "pitman-yor")
    assert sslm(*command, "--alternatives", "--boundaries").exit_code == 0
    expected = segment_regions(image, weights=weights, method="pitman-yor")
    assert np.array_equal(tifffile.imread(out / "a_regions.tif"), expected.labels)
    assert np.array_equal(tifffile.imread(out / "a_regions_2.tif"), expected.alternatives[1].labels)
    assert np.array_equal(tifffile.imread(out / "a_boundaries.tif"), expected.boundary_strength)
    assert "--overwrite" in sslm(*command).output


def test_the_command_keeps_geometry_and_skips_a_bad_file_and_its_own_outputs(tmp_path):
    image, truth = mosaic((24, 32, 32))
    affine = np.diag([-1.0, 1.0, 1.5, 1.0])
    nib.save(nib.Nifti1Image(image.astype(np.float32), affine), tmp_path / "scan.nii.gz")
    (tmp_path / "broken.png").write_bytes(b"no picture")
    for _ in range(2):
        done = sslm("regions", tmp_path, "--out", tmp_path, "--overwrite")
        assert (done.exit_code, done.output.count("Failed")) == (1, 1)
    assert [path.name for path in tmp_path.glob("*regions*")] == ["scan_regions.nii.gz"]
    saved = nib.load(tmp_path / "scan_regions.nii.gz")
    np.testing.assert_allclose(saved.affine, affine)
    assert metrics.covering(np.asarray(saved.dataobj), truth) > 0.9
