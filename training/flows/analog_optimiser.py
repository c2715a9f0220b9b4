"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient covariances."""

import torch

MOMENTUM, SQUARES, COVARIANCES = 0.93, 0.99, 0.96
STEPS_A_COVARIANCE, STEPS_A_BASIS = 3, 30
EARLY_STEPS = 10
SIDES = ("rows", "columns")


class Soap:
    """Vectors get plain Adam, without weight decay. Both of Adam's moments are kept in the rotated space."""

    def __init__(self, parameters: list[torch.nn.Parameter], weight_decay: float) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.states = [
            {"step": torch.zeros(()), "mean": torch.zeros_like(p), "square": torch.zeros_like(p)} for p in parameters
        ]
        for parameter, state in zip(parameters, self.states, strict=True):
            for side, size in zip(SIDES, parameter.shape if parameter.ndim == 2 else (), strict=False):
                state |= {side: torch.eye(size), f"{side} covariance": torch.zeros(size, size)}

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for parameter, state in zip(self.parameters, self.states, strict=True):
            if parameter.grad is not None:
                self._update(parameter, parameter.grad, state, learning_rate)

    def _update(
        self, parameter: torch.Tensor, gradient: torch.Tensor, state: dict[str, torch.Tensor], rate: float
    ) -> None:
        step = int(state["step"].add_(1))
        if is_matrix := parameter.ndim == 2:
            _follow(state, gradient, step)
            gradient = state["rows"].T @ gradient @ state["columns"]
        state["mean"].lerp_(gradient, 1 - MOMENTUM)
        state["square"].mul_(SQUARES).addcmul_(gradient, gradient, value=1 - SQUARES)
        change = state["mean"] / (state["square"].sqrt() + 1e-9)
        if is_matrix:
            change = state["rows"] @ change @ state["columns"].T
            parameter.mul_(1 - rate * self.weight_decay)
        parameter.add_(change, alpha=-rate * (1 - SQUARES**step) ** 0.5 / (1 - MOMENTUM**step))


def _follow(state: dict[str, torch.Tensor], gradient: torch.Tensor, step: int) -> None:
    """Update both covariances, and now and then turn their bases by one round of power iteration."""
    for axis, (side, along) in enumerate(zip(SIDES, (gradient, gradient.T), strict=True)):
        covariance, old = state[f"{side} covariance"], state[side]
        if step < EARLY_STEPS or step % STEPS_A_COVARIANCE == 0:
            covariance.addmm_(along, along.T, beta=COVARIANCES, alpha=1 - COVARIANCES)
        if step < EARLY_STEPS or step % STEPS_A_BASIS == 0:
            turned = covariance @ old + 1e-12 * old
            order = (old * turned).sum(0).argsort(descending=True)
            state[side] = torch.linalg.qr(turned[:, order]).Q
            turn = state[side].T @ old
            state["mean"] = turn @ state["mean"] if axis == 0 else state["mean"] @ turn.T
            state["square"] = state["square"].index_select(axis, order)
