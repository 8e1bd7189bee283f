name: napari-sslm
display_name: SSLM
