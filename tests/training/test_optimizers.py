import pytest
import torch

from promptdiffusion.training.optimizers import Float32Muon


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_in_float32_moves_as_torchs_does(shape):
    torch.manual_seed(0)
    start, gradients, moves = torch.randn(shape), torch.randn(3, *shape), []
    for kind in (Float32Muon, torch.optim.Muon):
        weight = torch.nn.Parameter(start.clone())
        optimizer = kind([weight], lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
        for gradient in gradients:
            weight.grad = gradient.clone()
            optimizer.step()
        moves.append(weight.detach() - start)
    assert (moves[0] - moves[1]).norm() < 0.03 * moves[1].norm()
