"""What a model's classifier reads, from timm or Transformers: own_library.py NAME IMAGES.npy OUT.npy"""

import sys

import numpy as np
import torch

name, images = sys.argv[1], np.load(sys.argv[2])
torch.set_grad_enabled(False)
if name.startswith("timm/"):
    import timm

    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    pixels = (images / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    features = model(torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2))
else:
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    inputs = processor(list(images), do_resize=False, do_center_crop=False, return_tensors="pt")
    features = getattr(model, "vision_model", model)(pixel_values=inputs["pixel_values"]).pooler_output
np.save(sys.argv[3], features.flatten(1).numpy())
