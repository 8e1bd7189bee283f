"""Naming a cohort's outputs, and finding the files that go with each image."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from napari_sslm.io.find import find_images
from napari_sslm.io.formats import PathLike, format_of, stem

_ROLE = r"[._ -]?(labels?|masks?|brainmask|seg|segmentation|truth|gt|scribbles|image|img|raw)$"


def output_names(paths: Sequence[Path], known: Mapping[Path, str] | None = None) -> dict[Path, str]:
    """A different name for each path: its stem, or where stems clash, with its folders or its suffix.

    Names in `known` stay as they are. Case does not tell names apart, as on many file systems.
    """
    names = dict(known or {})
    for attempt in range(6):
        waiting = {path: _name(path, attempt) for path in paths if path not in names}
        uses = Counter(name.lower() for name in [*names.values(), *waiting.values()])
        names |= {path: name for path, name in waiting.items() if uses[name.lower()] == 1}
    for path in paths:
        taken = {name.lower() for name in names.values()} if path not in names else set()
        numbered = (f"{stem(path)}_{number}" for number in range(2, len(taken) + 3))
        names.setdefault(path, next(name for name in numbered if name.lower() not in taken))
    return names


def _name(path: Path, attempt: int) -> str:
    """The stem, then with up to four folders before it, and last with the suffix after it."""
    return (
        path.name.replace(".", "_") if attempt == 5 else "_".join([*path.parts[1:-1][::-1][:attempt][::-1], stem(path)])
    )


class Partners:
    """The mask or label file of each image: one file for all of them, or a folder with a file named like each."""

    def __init__(self, source: PathLike, what: str, *, recursive: bool = False) -> None:
        self._source, self._what = Path(source).absolute(), what
        self.files = find_images(source, recursive=recursive)
        self.shared = not self._source.is_dir() or bool(format_of(self._source)) or self.files == [self._source]

    def of(self, image: Path) -> Path:
        """The file whose stem is the image's, give or take an ending such as ``_labels`` or ``.mask``."""
        if self.shared:
            return self.files[0]
        keys = {stem(image).lower(), _bare(image)}
        found = [file for file in self.files if file != image and keys & {stem(file).lower(), _bare(file)}]
        if len(found) > 1:
            found = [file for file in found if file.parent.name == image.parent.name] or found
        wants_mask = self._what == "mask"
        if len(found) > 1 or (wants_mask and found and found[0].parent == image.parent):  # labels may lie there too
            found = [file for file in found if ("mask" in file.name.lower()) == wants_mask]
        if len(found) != 1:
            problem = f"several could be meant: {', '.join(file.name for file in found)}" if found else "there is none"
            raise ValueError(
                f"{image.name} needs one {self._what} file in {self._source}, named like {stem(image)} or "
                f"{stem(image)}_{self._what}, but {problem}"
            )
        return found[0]


def _bare(path: Path) -> str:
    return re.sub(_ROLE, "", stem(path).lower()) or stem(path).lower()


def has_role(path: Path) -> bool:
    """Whether a name ends as those of labels and masks do."""
    found = re.search(_ROLE, stem(path).lower())
    return bool(found and found[1] not in ("image", "img", "raw"))
