"""Finding the images among files and folders."""

import errno
from collections.abc import Iterable, Iterator
from pathlib import Path

from napari_sslm.io.formats import PathLike, format_of, stem, visible


def find_images(paths: PathLike | Iterable[PathLike], *, recursive: bool = False) -> list[Path]:
    """One path for each image that `paths` name or, as folders, hold.

    An Analyze pair or a DICOM series is one image. A subfolder is entered if it holds DICOM files, or with `recursive`.
    """
    given = [Path(path).absolute() for path in ([paths] if isinstance(paths, str | Path) else paths)]  # type: ignore[union-attr]
    found: list[Path] = []
    series: dict[Path, dict[Path, Path]] = {}
    for path in given:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", str(path))
        for one in _inside(path, recursive) if path.is_dir() and not format_of(path) else [path]:
            if format_of(one) == "dicom":
                if one.parent not in series:
                    series[one.parent] = _series_of_files(one.parent)
                image = series[one.parent].get(one, one if one == path else None)
                found += [image] if image else []
            else:
                found.append(one)
    headers = {(path.parent, stem(path)) for path in found if ".hdr" in path.name.lower()[-7:]}
    found = [path for path in found if ".img" not in path.name.lower()[-7:] or (path.parent, stem(path)) not in headers]
    if not found:
        hint = "" if recursive else "; subfolders are searched only if that is asked for (--recursive)"
        raise ValueError(f"there is no image in {', '.join(map(str, given)) or 'the empty list'}{hint}")
    return list(dict.fromkeys(found))


def _inside(folder: Path, recursive: bool) -> Iterator[Path]:
    for entry in visible(folder):
        if format_of(entry):
            yield entry
        elif entry.is_dir() and not entry.name.endswith(".partial"):
            if recursive:
                yield from _inside(entry, recursive)
            else:
                yield from (file for file in visible(entry) if format_of(file) == "dicom")


def _series_of_files(folder: Path) -> dict[Path, Path]:
    """What stands for each DICOM file's series: the folder if the series fills it, or else the series' first file."""
    from napari_sslm.io.dicom import series_in

    series = series_in(folder)
    return {file: folder if len(series) == 1 < len(files) else files[0] for files in series for file in files}
