from ._version import __version__ as __version__
from .image import Image as Image
from .image import as_image as as_image
