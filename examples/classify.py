"""Classifies a photo with microsoft/resnet-50, prepared once by Aliquot and once by transformers.

python examples/classify.py [PHOTO]

It needs transformers and torch, and scikit-image for the default photo. The model, 100 MB, is downloaded once.
"""

import sys
from importlib.resources import files

import torch
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

import aliquot as aq

MODEL = "microsoft/resnet-50"


def main(photo=None):
    photo = photo or str(files("skimage") / "data" / "chelsea.png")
    model = AutoModelForImageClassification.from_pretrained(MODEL)
    processors = {
        "Aliquot": aq.ImageProcessor.from_pretrained(MODEL),
        "transformers": ConvNextImageProcessorPil.from_pretrained(MODEL),
    }
    logits = {}
    for name, processor in processors.items():
        with torch.inference_mode():
            logits[name] = model(**processor(photo, return_tensors="pt")).logits[0]
        best = logits[name].topk(3)
        labels = (model.config.id2label[number].split(",")[0] for number in best.indices.tolist())
        print(f"{name:>12}: " + ", ".join(map("{} {:.6f}".format, labels, best.values.tolist())))
    difference = (logits["Aliquot"] - logits["transformers"]).abs().max()
    print(f"The largest difference among {len(model.config.id2label)} logits is {difference:g}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
