"""The photo job with Avalanche's streaming LDA, its quickest method on a frozen ResNet-18.

avalanche_photos.py learn|predict WEIGHTS SIZE MODEL PHOTOS
"""

import sys

import torch
import torchvision
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import as_classification_dataset
from avalanche.training.plugins import EvaluationPlugin
from avalanche.training.supervised import StreamingLDA
from safetensors.torch import load_file
from torchvision import transforms

command, weights, size, model, folder = sys.argv[1:]
backbone = torchvision.models.resnet18()
backbone.load_state_dict(load_file(weights))
backbone.fc = torch.nn.Identity()
backbone.requires_grad_(False).to(memory_format=torch.channels_last)
scale = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
photos = torchvision.datasets.ImageFolder(
    folder, transforms.Compose([transforms.Resize((int(size),) * 2), transforms.ToTensor(), scale])
)
strategy = StreamingLDA(
    slda_model=backbone,
    criterion=torch.nn.CrossEntropyLoss(),
    input_size=512,
    num_classes=len(photos.classes),
    train_mb_size=16,
    evaluator=EvaluationPlugin(loggers=[]),
)
if command == "learn":
    strategy.train(benchmark_from_datasets(train=[as_classification_dataset(photos)]).train_stream[0])
    strategy.save_model(model, "lda")
else:
    strategy.load_model(model, "lda")
    batches = torch.utils.data.DataLoader(photos, 16)
    answers = torch.cat([strategy.predict(backbone(batch)).argmax(1) for batch, _ in batches])
    print("path,label", *(f"{path},{photos.classes[n]}" for (path, _), n in zip(photos.samples, answers)), sep="\n")
