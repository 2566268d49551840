"""A quality's backbone in Transformers, and its pixels."""

import io

import numpy as np
import torch
import transformers
from PIL import Image


class Backbone(torch.nn.Module):
    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        kind = transformers.SiglipVisionModel if "siglip" in name else transformers.AutoModel
        self.model, self.size = kind.from_pretrained(name).eval(), size

    def pixels(self, content: bytes) -> torch.Tensor:
        photo = Image.open(io.BytesIO(content)).convert("RGB").resize((self.size,) * 2, Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None] / 127.5 - 1

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=images).pooler_output
