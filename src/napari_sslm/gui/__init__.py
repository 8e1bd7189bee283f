"""Everything that is seen in napari. Opening a dock imports no algorithm; its worker does."""
