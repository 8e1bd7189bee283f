"""Accuracy, speed and memory of `segment_regions` on BSDS500's validation photographs.

    python tests/benchmarks/regions.py DATA [--limit N] [PART...]

DATA holds the folders `bsds` and `bsds-train`, each with <case>.image.jpg and <case>.truth.tif (a page per person).
The parts are accuracy, covariances, speed and memory. `--limit 12` takes about three minutes.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from skimage.color import rgb2gray
from skimage.io import imread
from skimage.segmentation import felzenszwalb
from tifffile import imread as read_tiff

import napari_sslm as sslm
from napari_sslm import metrics

MEASURES = (metrics.covering, metrics.rand_index, metrics.variation_of_information)
METHODS = {
    "felzenszwalb": lambda image: felzenszwalb(image, scale=300, sigma=0.8, min_size=1000),
    "merge": lambda image: sslm.segment_regions(image).labels,
    "pitman-yor": lambda image: sslm.segment_regions(image, method="pitman-yor").labels,
}


def cases(data, limit):
    for path in sorted((data / "bsds").glob("*.image.jpg"))[:limit]:
        yield imread(path), read_tiff(path.with_name(path.name.replace("image.jpg", "truth.tif")))


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def scores(segmentations, truths):
    """Covering pooled over all people's segmentations; Rand index and VI averaged per image; median regions."""
    each = [
        np.array([[measure(labels, page) for measure in MEASURES] for page in truth])
        for labels, truth in zip(segmentations, truths, strict=True)
    ]
    _, rand, variation = np.mean([one.mean(0) for one in each], 0)
    count = np.median([len(np.unique(labels)) for labels in segmentations])
    return f"{np.concatenate(each)[:, 0].mean():.3f} | {rand:.3f} | {variation:.2f} | {count:.0f}"


def accuracy(data, limit):
    images, truths = zip(*cases(data, limit), strict=True)
    heading(f"Method, {len(images)} images", "Covering", "Rand", "VI", "Regions")
    for name, method in (
        METHODS | {"merge, images made grey": lambda image: METHODS["merge"](rgb2gray(image))}
    ).items():
        print(f"| {name} | {scores([method(image) for image in images], truths)} |", flush=True)


def covariances(data, limit):
    images, truths = zip(*cases(data, limit), strict=True)
    similar = {"covariance": "neighbours", "neighbours": [imread(p) for p in sorted(data.glob("bsds-train/*.jpg"))]}
    sources = {name: {"covariance": name} for name in ("none", "distance", "sslm", "learned")} | {
        f"neighbours, {'colour and texture' if texture else 'colour'}, support {support}": similar
        | {"neighbour_support": support, "neighbour_texture": texture}
        for support in (0, 1)
        for texture in (False, True)
    }
    heading(f"Covariance, {len(images)} images", "Covering", "Rand", "VI", "Regions", "Raised", "Median rise")
    for name, options in sources.items():
        results = (sslm.segment_regions(image, method="pitman-yor", n_alternatives=1, **options) for image in images)
        labels, rises = zip(*((one.labels, one.trace[-1] - one.trace[0]) for one in results), strict=True)
        raised = np.mean(np.array(rises) > 0)
        print(f"| {name} | {scores(labels, truths)} | {raised:.0%} | {np.median(rises):.0f} |", flush=True)


def speed(data, limit):
    """Each image goes through all the methods in turn, after one that warms them up."""
    images, seconds = [image for image, _ in cases(data, min(limit or 30, 30))], []
    for image in [images[0], *images]:
        for method in METHODS.values():
            start = np.array([time.perf_counter(), time.process_time()])
            method(image)
            seconds.append([time.perf_counter(), time.process_time()] - start)
    medians = np.median(np.reshape(seconds, (-1, len(METHODS), 2))[1:], 0)
    heading(f"Method, {len(images)} images", "Median seconds", "CPU seconds", "Times felzenszwalb's")
    for name, (wall, cpu) in zip(METHODS, medians, strict=True):
        print(f"| {name} | {wall:.3f} | {cpu:.3f} | {wall / medians[0, 0]:.2f} |", flush=True)


def peak_megabytes(data, name):
    for image, _ in cases(data, 3):
        METHODS[name](image)
    status = Path("/proc/self/status")  # Linux's getrusage would count the parent's peak too
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def memory(data, limit):
    heading("Method", "Peak memory of a fresh process, MB")
    for name in METHODS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"| {name} | {pool.submit(peak_megabytes, data, name).result():.0f} |", flush=True)


def main():
    parts = {part.__name__: part for part in (accuracy, covariances, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--limit", type=int, help="use only the first N images")
    args = parser.parse_intermixed_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in args.parts:
        parts[name](args.data, args.limit)


if __name__ == "__main__":
    main()
