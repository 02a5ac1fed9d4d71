"""`accelerate`: the results of torchvision, timm and transformers, from Aliquot's kernels.

`entry` gives a copy of the user's object a class that has our methods too (`grafts`). Those methods hand a `deferred`
image from step to step, which notes what is to be done, and does it all in one `kernel` once pixels are needed.

For a Compose, `compose` walks the steps and `steps` knows each. For a processor, `processors` tries one kernel for the
whole call, and `backends` has the primitives that the model's own logic calls otherwise.
"""
