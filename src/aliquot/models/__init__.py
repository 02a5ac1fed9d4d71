"""Model preprocessing from a Hugging Face config, with the values of transformers' Pillow-based processors.

`config` finds the file and `settings` checks it. For each image, `sources` gets the pixels, `geometry` works out the
sizes, and `pixels` runs the one kernel. `image_processor` makes a batch of that.

`files` reads and writes image files, for the command line too.
"""
