"""Every feature through the API and the command line, on generated inputs of two sizes. It needs no data.

    python tests/benchmarks/speed.py [features] [first] [strokes]

Cold is the first call of a new process, imports included, with the kernels already compiled on disk. Memory is the
most that NumPy holds during a call, beyond the input.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np
import tifffile

import napari_sslm as sslm

SIDES = {"small": ((78, 104, 84), 512), "large": ((168, 224, 182), 1620)}
FEATURES = {  # input, the call given the image, labels and a model, and the command's arguments
    "MRI classes": ("head", lambda x, y, m: sslm.segment(x, 3), "segment {x} --classes 3"),
    "Tissue classes": ("tissue", lambda x, y, m: sslm.segment(x, 3), "segment {x} --classes 3"),
    "Texture classes": ("mosaic", lambda x, y, m: sslm.segment(x), "segment {x}"),
    "Epitome classes": (
        "tissue",
        lambda x, y, m: sslm.segment(x, 3, codebook="epitome"),
        "segment {x} --classes 3 --codebook epitome",
    ),
    "Strokes": ("tissue", lambda x, y, m: sslm.segment(x, scribbles=y), "segment {x} --scribbles {y}"),
    "Train": ("head", lambda x, y, m: sslm.train(x, y), "train {x} --labels {y}"),
    "Apply a model": ("head", lambda x, y, m: sslm.load(m).segment(x), "segment {x} --model {m}"),
    "Regions, merge": ("tissue", lambda x, y, m: sslm.segment_regions(x), "regions {x}"),
    "Regions, Pitman-Yor": (
        "tissue",
        lambda x, y, m: sslm.segment_regions(x, method="pitman-yor"),
        "regions {x} --method pitman-yor",
    ),
}


def timed(call, *args, **options):
    began = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - began


def tissue_with_strokes(side):
    image = np.pad(sslm.samples.stained_tissue().image, ((0, side - 512), (0, side - 512), (0, 0)), "symmetric")
    strokes = np.zeros(image.shape[:2], np.uint8)
    for number, places in enumerate([[(100, 100), (60, 330), (350, 290)], [(270, 200), (300, 430), (420, 160)]], 1):
        for y, x in places:
            strokes[y : y + 3, x : x + 40] = number
    return image, strokes


def write_inputs(folder):
    for size, (shape, side) in SIDES.items():
        head, mosaic = sslm.samples.head_phantom(shape, rng=7), sslm.samples.texture_mosaic(side, rng=7)
        pairs = {"head": (head.image, head.truth), "mosaic": (mosaic.image, mosaic.truth)}
        for kind, arrays in (pairs | {"tissue": tissue_with_strokes(side)}).items():
            for role, array in zip("xy", arrays, strict=True):
                tifffile.imwrite(folder / f"{kind}-{size}-{role}.tif", array)
        sslm.train(head.image, head.truth).save(folder / f"{size}.sslm")


def paths(folder, feature, size):
    kind = FEATURES[feature][0]
    return {"x": folder / f"{kind}-{size}-x.tif", "y": folder / f"{kind}-{size}-y.tif", "m": folder / f"{size}.sslm"}


def measure_here(folder, feature, size):
    x, y, model = paths(Path(folder), feature, size).values()
    arguments, call = (tifffile.imread(x), tifffile.imread(y), model), FEATURES[feature][1]
    cold = timed(call, *arguments)
    warm = median(timed(call, *arguments) for _ in range(3 if cold < 3 else 1))
    tracemalloc.start()
    answer = call(*arguments)
    outputs = sum(getattr(answer, name, np.zeros(0)).nbytes for name in ("labels", "probabilities"))
    print(json.dumps([cold, warm, tracemalloc.get_traced_memory()[1] / 1e6, outputs / 1e6]))


def measure(folder, feature, size, **environment):
    command = [sys.executable, __file__, "here", str(folder), feature, size]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def features(folder):
    print("| Feature | Size | API cold | API warm | Peak MB | Outputs MB | Command |")
    for feature, (_, _, line) in FEATURES.items():
        for size in SIDES:
            cold, warm, peak, outputs = measure(folder, feature, size)
            words = [word.format(**paths(folder, feature, size)) for word in line.split()]
            out = Path(tempfile.mkdtemp(dir=folder)) / ("out.sslm" if words[0] == "train" else "out")
            command = [Path(sys.executable).with_name("sslm"), *words, "--out", out]
            whole = timed(subprocess.run, command, check=True, capture_output=True)
            print(
                f"| {feature} | {size} | {cold:.2f} | {warm:.2f} | {peak:.0f} | {outputs:.0f} | {whole:.2f} |",
                flush=True,
            )


def first(folder):
    for feature in ("MRI classes", "Tissue classes", "Texture classes", "Strokes"):
        cold = measure(folder, feature, "small", NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))[0]
        print(f"{feature}: the first call after installing takes {cold:.1f} s", flush=True)


def strokes(_):
    import peers

    image, painted = tissue_with_strokes(1024)
    for name, model in (("from nothing", None), ("correcting", sslm.segment(image, 3).model)):
        painter = sslm.Painter(image, model=model)
        ours = median(timed(painter.segment, painted) for _ in range(9))
        print(f"A stroke on 1024 x 1024 RGB, {name}: {1000 * ours:.0f} ms")
    theirs = timed(peers.classify, peers.new_forest(), peers.filter_bank(image), painted)
    print(f"The forest refits and predicts in {1000 * theirs:.0f} ms")
    head = sslm.samples.head_phantom(SIDES["large"][0])
    painted = np.zeros_like(head.truth)
    painted[84, 40:200:20] = head.truth[84, 40:200:20]
    began, painter = time.perf_counter(), sslm.Painter(head.image)
    print(f"Preparing a 1 mm head for strokes: {time.perf_counter() - began:.1f} s")
    view = np.s_[84:85, 0:224, 0:182]
    ours = median(timed(lambda: painter.adapt(painted).decode_window(0, view)) for _ in range(9))
    print(f"Its visible slice: {1000 * ours:.0f} ms; all of it: {1000 * timed(painter.segment, painted):.0f} ms")


if __name__ == "__main__":
    if sys.argv[1:2] == ["here"]:
        measure_here(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            chosen = sys.argv[1:] or ["features", "first", "strokes"]
            if chosen != ["strokes"]:
                write_inputs(Path(scratch))
            for part in chosen:
                {"features": features, "first": first, "strokes": strokes}[part](Path(scratch))
