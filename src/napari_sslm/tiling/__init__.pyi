from .decode import lazy_segmentation as lazy_segmentation
