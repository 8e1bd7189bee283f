"""Every feature through the API, its dock and the command line, on generated inputs of two sizes. It needs no data.

    xvfb-run -a python tests/benchmarks/speed.py [features] [first] [strokes] [--only FEATURE_PREFIX ...]

Cold is the first call of a new process, with the kernels already compiled on disk; for the API, imports are included.
A dock is timed from the click until its layers hold the result, without drawing: cold makes them, and warm updates
them. A command is always cold, and reads and writes files. Memory is the most that NumPy holds during a call, beyond
the input.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np
import tifffile
from features import FEATURES, SIDES, Case, tissue_with_strokes, write_inputs

import napari_sslm as sslm


def timed(call, *args, **options):
    began = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - began


def cold_and_warm(measure):
    cold = measure()
    return [cold, median(measure() for _ in range(5 if cold < 3 else 1))]


def through_api(feature, case):
    call = feature.api(case, tifffile.imread(case.x), tifffile.imread(case.y))
    seconds = cold_and_warm(lambda: timed(call))
    tracemalloc.start()
    answer = call()
    outputs = sum(getattr(answer, name, np.zeros(0)).nbytes for name in ("labels", "probabilities"))
    return [*seconds, tracemalloc.get_traced_memory()[1] / 1e6, outputs / 1e6]


def through_dock(feature, case):
    import widgets

    viewer = widgets.napari.Viewer(show_welcome_screen=False)
    viewer.add_image(tifffile.imread(case.x))
    viewer.add_labels(tifffile.imread(case.y), visible=False)
    dock = widgets.open_dock(viewer, feature.dock)
    dock.window().findChild(widgets.QOpenGLWidget).setUpdatesEnabled(False)
    button = feature.fill(dock, case)
    widgets.settle()
    seconds = cold_and_warm(lambda: widgets.press(dock, button) / 1000)
    assert "\N{WARNING SIGN}" not in dock.status.text(), dock.status.text()
    viewer.close()
    return seconds


def through_command(feature, case):
    words = [word.format(**vars(case)) for word in feature.command.split()]
    shutil.rmtree(case.out, ignore_errors=True)
    out = case.out / {"train": "out.sslm", "train-regions": "out.sslmr"}.get(words[0], "")
    command = [Path(sys.executable).with_name("sslm"), *words, "--out", out]
    return timed(subprocess.run, command, check=True, capture_output=True)


def in_new_process(interface, folder, name, size, **environment):
    command = [sys.executable, __file__, "--here", interface, str(folder), name, size]
    return json.loads(subprocess.check_output(command, env=os.environ | environment).splitlines()[-1])


def features(folder, only):
    print("| Feature | Size | API cold | API warm | Dock cold | Dock warm | Command | Peak MB | Outputs MB |")
    for name, feature in FEATURES.items():
        for size in SIDES if name.startswith(only) else ():
            *seconds, peak, outputs = in_new_process("api", folder, name, size)
            seconds += in_new_process("dock", folder, name, size)
            command = f"{through_command(feature, Case(folder, feature.kind, size)):.2f}" if feature.command else ""
            cells = [name, size, *(f"{one:.2f}" for one in seconds), command, f"{peak:.0f}", f"{outputs:.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


def first(folder, _):
    for name in ("MRI classes", "Tissue classes", "Texture classes", "First strokes", "Regions, merge"):
        cold = in_new_process("api", folder, name, "small", NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))[0]
        print(f"{name}: the first call after installing takes {cold:.1f} s", flush=True)
    command = [Path(sys.executable).with_name("sslm"), "--help"]
    print(f"sslm --help: {median(timed(subprocess.check_output, command) for _ in range(5)):.2f} s")


def strokes(*_):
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


def main():
    parts = {part.__name__: part for part in (features, first, strokes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--here", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        interface, folder, name, size = arguments.here
        through = through_api if interface == "api" else through_dock
        return print(json.dumps(through(FEATURES[name], Case(folder, FEATURES[name].kind, size))))
    with tempfile.TemporaryDirectory() as folder:
        if arguments.parts != ["strokes"]:
            write_inputs(folder)
        for part in arguments.parts:
            parts[part](folder, tuple(arguments.only))


if __name__ == "__main__":
    main()
