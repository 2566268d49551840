"""The same ResNet-18 in PyTorch."""

import torch
import torchvision
from job import job

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = torchvision.models.resnet18(num_classes=100)
        if job.network == "resnet18_cifar":
            self.resnet.conv1 = torch.nn.Conv2d(3, 64, 3, 1, 1, bias=False)
            self.resnet.maxpool = torch.nn.Identity()
        self.to(DEVICE, memory_format=torch.channels_last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=job.bfloat16):
            return self.resnet(x.contiguous(memory_format=torch.channels_last)).float()


def adam(network: Network) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), 1e-3, weight_decay=2e-4, fused=True)
