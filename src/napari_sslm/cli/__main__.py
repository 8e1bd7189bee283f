from napari_sslm.cli import main

main(prog_name="sslm")
