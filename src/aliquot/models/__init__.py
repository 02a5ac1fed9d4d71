"""Model preprocessing from a config, with the values of transformers' processors and of timm's transform.

`config` finds the file, and `settings` checks it against one of the `families`. For each image, `sources` gets the
pixels, the family's layout (`layouts`, `tiles`, `patches`) plans its views, and `views` runs the one kernel of `pixels`
for each. `image_processor` makes a batch of that. `accelerate` puts the same kernel under the libraries' own objects.

`files` reads and writes image files, for the command line too.
"""
