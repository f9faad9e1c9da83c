"""Prints how many samples PyTorch trains on per second of one core.

It takes the workload and options of `gradlab train`, and draws batches from
images that are already in memory as floats. Loading and warming up are not
timed.
"""
import argparse
import gzip
import time
from typing import Any

import torch  # type: ignore

nn = torch.nn


def read_idx(path: str, header_bytes: int) -> Any:
    with gzip.open(path) as file:
        cells = bytearray(file.read())
    return torch.frombuffer(cells, dtype=torch.uint8, offset=header_bytes)


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split("x")]


def network(options: argparse.Namespace) -> Any:
    layers = []
    channels, side = 1, 28
    if options.workload == "cnn":
        for index, filters in enumerate(sizes(options.channels)):
            padding = 0 if index else 2
            layers += [nn.Conv2d(channels, filters, 5, padding=padding),
                       nn.ReLU(), nn.MaxPool2d(2)]
            channels, side = filters, (side + 2 * padding - 4) // 2
    layers.append(nn.Flatten())
    inputs = channels * side * side
    for width in sizes(options.shape):
        layers += [nn.Linear(inputs, width), nn.ReLU()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, 10))


def main(options: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    images = read_idx(options.data, 16).reshape(-1, 1, 28, 28) / 255
    labels = read_idx(options.data.replace("images-idx3", "labels-idx1"), 8)
    labels = labels.long()
    model = network(options)
    rule = torch.optim.Adam if options.optimizer == "adam" else torch.optim.SGD
    optimizer = rule(model.parameters(), lr=options.step, fused=True)

    def train(seconds: float) -> float:
        start, samples = time.process_time(), 0
        while True:
            for batch in torch.randperm(len(labels)).split(options.batch):
                optimizer.zero_grad()
                logits = model(images.index_select(0, batch))
                nn.functional.cross_entropy(logits, labels[batch]).backward()
                optimizer.step()
                samples += len(batch)
                if (spent := time.process_time() - start) > seconds:
                    return samples / spent

    train(0.2)
    print(f"samples_per_s {train(1.5)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["mlp", "cnn"])
    parser.add_argument("--data", required=True)
    parser.add_argument("--shape", required=True)
    parser.add_argument("--channels")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--optimizer", choices=["sgd", "adam"], default="sgd")
    parser.add_argument("--step", type=float, required=True)
    main(parser.parse_args())
