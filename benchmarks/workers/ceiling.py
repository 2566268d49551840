"""The machine's matrix-product ceiling."""

import timeit

import torch

device, side = ("cuda", 8192) if torch.cuda.is_available() else ("cpu", 2048)
for dtype in (torch.float32, torch.bfloat16):
    a = torch.randn(side, side, dtype=dtype, device=device)
    seconds = min(timeit.repeat(lambda a=a: (a @ a)[0, 0].item(), number=1, repeat=8))
    print(f"{2 * side**3 / seconds / 1e9:.0f} GFLOP/s in {str(dtype).removeprefix('torch.')}")
