"""Converts a timm or Transformers model to ONNX. It runs as a script, since PyTorch and TensorFlow do not mix well.

    python from_pytorch.py NAME_OR_FOLDER REVISION LIBRARY ROLE SIZE OUT.onnx

The result takes normalised images with channels first. No code that came with the model is run.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

TOLERANCE = 1e-3  # relative to the outputs' size


class Timm(torch.nn.Module):
    def __init__(self, name: str, revision: str, role: str, size: int) -> None:
        import timm

        super().__init__()
        source = f"hf-hub:{name}@{revision}" if revision else f"local-dir:{name}"
        self.model, self.role = timm.create_model(source, pretrained=True), role
        if hasattr(self.model, "set_input_size") and size != self.model.pretrained_cfg["input_size"][-1]:
            self.model.set_input_size(img_size=(size, size))

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self.role == "classifier":
            return (self.model(images),)
        if not hasattr(self.model, "forward_intermediates"):
            return (self.model.forward_head(self.model.forward_features(images), pre_logits=True),)
        last, maps = self.model.forward_intermediates(images)
        return maps[len(maps) // 2].mean((2, 3)), self.model.forward_head(last, pre_logits=True)


class Transformers(torch.nn.Module):
    def __init__(self, name: str, revision: str, role: str, size: int) -> None:
        import transformers

        super().__init__()
        options: dict[str, Any] = {"revision": revision or None, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(name, **options)
        self.classifies = any("ForImageClassification" in each for each in config.architectures or ())
        if role == "classifier" and not self.classifies:
            sys.exit("it has no trained classifier. To use only its features, pass it as --backbone")
        kind = transformers.AutoModelForImageClassification if self.classifies else transformers.AutoModel
        model = kind.from_pretrained(name, dtype=torch.float32, **options)
        self.model = model if self.classifies else getattr(model, "vision_model", model)
        self.role = role

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self.role == "classifier":
            return (self.model(pixel_values=images).logits,)
        pooled = []
        if self.classifies:  # what its classifier reads, since a classifier's checkpoint has no pooler
            hook = self.model.classifier.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0]))
        outputs = self.model(pixel_values=images, output_hidden_states=True)
        if self.classifies:
            hook.remove()
        else:
            own = getattr(outputs, "pooler_output", None)
            pooled.append(_mean(outputs.last_hidden_state) if own is None else own)
        return _mean(outputs.hidden_states[len(outputs.hidden_states) // 2]), pooled[0].flatten(1)


def _mean(hidden: torch.Tensor) -> torch.Tensor:
    return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden.mean(1)


def convert(network: torch.nn.Module, size: int, out: Path) -> None:
    example, probe = torch.randn(2, 1, 3, size, size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        torch.onnx.export(network.eval(), (example,), out, external_data=False, verbose=False)
        expected = network(probe)
    session = onnxruntime.InferenceSession(out)
    for theirs, ours in zip(expected, session.run(None, {session.get_inputs()[0].name: probe.numpy()}), strict=True):
        error = np.linalg.norm(ours - theirs.numpy()) / np.linalg.norm(theirs.numpy())
        if not error < TOLERANCE:
            sys.exit(f"its ONNX copy differs from it by {error:.1%}")


if __name__ == "__main__":
    name, revision, library, role, size, out = sys.argv[1:]
    wrapper = Timm if library == "timm" else Transformers
    convert(wrapper(name, revision, role, int(size)), int(size), Path(out))
