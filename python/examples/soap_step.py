"""One step of a SOAP-style optimiser, timed with torch's QR and then with trifactor's.

SOAP runs Adam in the eigenbases of the gradient's two covariances. It follows each basis by a step of subspace
iteration, which is a product and a QR, and that QR takes most of the time.
"""

import argparse
import time

import torch

import trifactor


class Soap:
    """The optimiser's state for a stack of square layers."""

    def __init__(self, weights, qr):
        self.weights, self.qr = weights.clone(), qr
        identity = torch.eye(weights.shape[-1], device=weights.device).expand(2, *weights.shape)
        # Index 0 is for the rows of each layer, and 1 for its columns.
        self.covariances, self.bases = identity.clone(), identity.clone()
        self.momentum, self.variance = torch.zeros_like(weights), torch.zeros_like(weights)

    def step(self, gradient, rate=1e-3, decay=0.95):
        sides = torch.stack([gradient, gradient.mT])
        self.covariances.lerp_(sides @ sides.mT, 1 - decay)
        self.bases = self.qr(self.covariances @ self.bases).Q
        left, right = self.bases
        self.momentum.lerp_(gradient, 1 - decay)
        self.variance.lerp_((left.mT @ gradient @ right).square(), 1 - decay)
        direction = (left.mT @ self.momentum @ right) / (self.variance.sqrt() + 1e-3)
        self.weights -= rate * left @ direction @ right.mT


def train(weights, gradients, qr):
    """The change in the weights, and the quickest step in seconds."""
    optimiser, times = Soap(weights, qr), []
    for gradient in gradients:
        start = time.perf_counter()
        optimiser.step(gradient)
        optimiser.weights[0, 0, 0].item()  # Waits for the GPU.
        times.append(time.perf_counter() - start)
    return optimiser.weights - weights, min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--width", type=int, default=1024)
    arguments = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    weights, *gradients = torch.randn(5, arguments.layers, arguments.width, arguments.width, device=device)

    before, torch_time = train(weights, gradients, torch.linalg.qr)
    after, our_time = train(weights, gradients, trifactor.qr)
    print(f"{arguments.layers} layers of {arguments.width} x {arguments.width} on {device}")
    print(f"torch.linalg.qr  {torch_time * 1e3:8.2f} ms a step")
    print(f"trifactor.qr     {our_time * 1e3:8.2f} ms a step")
    print(f"the updates differ by {((after - before).norm() / before.norm()).item():.1e} of their norm")


if __name__ == "__main__":
    main()
