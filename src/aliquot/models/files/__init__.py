"""Image files, for the processors and the command line.

What a file means reaches the output, or a note says what was lost, or the file is refused by name.

`picture` describes one frame. `reading` has a format's library fill that description, and `writing` has one write it,
after `fitting` has converted what the table in `formats` says that the format cannot hold. Pillow does the work
(`pillow_files`) but for what it would lose: see `tiff_files`, `png_files`, `gif_files` and `netpbm_files`.
"""
