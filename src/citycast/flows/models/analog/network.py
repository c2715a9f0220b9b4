"""The `analog` network.

1. Each past day is weighed, by a few heads, on how its calendar and its run-up resemble the present's.
2. The weights mix what followed on those days into baselines, and their run-ups into what was to be expected by now.
3. The residuals from that, of the series, its area's other features, the city and like areas, make a state.
   It also holds what two regressions found in the series' own history.
4. For each step ahead, the state picks among the baselines, decides how far to follow each of the regressions' hints,
   and corrects and widens the pick.

Large tensors are changed in place where they can be, since fresh memory costs as much as the arithmetic.
Nothing in it belongs to one place: it has no area embedding, and sees values only relative to each series' level.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.flows.models.analog.calendar import MOMENT_FEATURES, PAIR_FEATURES
from citycast.flows.models.analog.inputs import AROUND, LAST_STEPS, LONG_DAYS, RECENT_STEPS, RECENT_WINDOWS, Inputs
from citycast.flows.models.analog.regression.features import HAS_SEASONAL, HINTS, STEP_TRAITS, TRAITS
from citycast.flows.models.analog.regression.residuals import SOURCES

HEADS = 4
DAY_WIDTH = 32
AREA_HEADS, AREA_HEAD_WIDTH = 2, 24
CARRIED = 8
"""How many blends of recent residuals a step ahead may carry forward."""
NEVER = 1e4
LAST_THREE, LAST_TWELVE = RECENT_STEPS.index((3, 0)), RECENT_STEPS.index((12, 0))
BASELINES = HEADS + 7
"""Each head's mix of past days; four variants of the first head's; and three flat levels. See `_baselines`."""
STEP_FEATURES = 2 * BASELINES + HEADS + 11
CORRECTIONS = 5
"""Of a step's forecast: its change, its spread below and above, its skew, and the shift of `any_logit`."""
FITTED_FEATURES = STEP_TRAITS + HINTS + 3


class Outputs(NamedTuple):
    """Each is group x area x feature x step ahead, in counts. Quantiles are ordered, but may dip below zero."""

    mean: Tensor
    q10: Tensor
    q50: Tensor
    q90: Tensor
    any_logit: Tensor


class Network(nn.Module):
    def __init__(self, *, series_width: int = 192, step_width: int = 128, step_blocks: int = 2) -> None:
        super().__init__()
        self.days = DayWeights()
        self.series = SeriesState(series_width)
        self.from_state = nn.Linear(series_width, 2 * step_width)
        self.from_calendar = _perceptron(MOMENT_FEATURES + 4, step_width, 2 * step_width)
        self.from_step = nn.Linear(STEP_FEATURES, step_width)
        self.from_city = nn.Linear(STEP_FEATURES + 1, step_width, bias=False)
        self.blocks = nn.Sequential(*(Block(step_width, 3 * step_width // 2) for _ in range(step_blocks)))
        self.norm = nn.LayerNorm(step_width)
        self.head = nn.Linear(step_width, BASELINES + CARRIED + CORRECTIONS)
        self.carry = nn.Linear(3 * HEADS * RECENT_WINDOWS, CARRIED, bias=False)
        self.from_fitted = _zero_initialised(FITTED_FEATURES, step_width)
        self.from_city_fitted = _zero_initialised(FITTED_FEATURES, step_width)
        self.trust = _zero_initialised(step_width, HINTS + 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
            self.head.bias[:HEADS] = 2

    def forward(self, inputs: Inputs) -> Outputs:
        level = inputs.level[..., None]
        # Ratios of small counts are mostly noise, so each side of a ratio gets about one event more.
        recent_floor = 0.02 + 1 / (level * inputs.recent_seen.clamp(min=1))
        floor = 0.02 + 0.5 / level
        weights = self.days(inputs, recent_floor)
        expected = (weights[..., :RECENT_WINDOWS, :] * inputs.before[..., None, :, :]).sum(-1)
        residual = _log_ratio(inputs.recent[..., None, :], expected, recent_floor[..., None, :])
        state = self.series(inputs, residual, recent_floor)
        baselines, features, persistence = _baselines(
            inputs, weights[..., RECENT_WINDOWS:, :], residual, floor, recent_floor
        )

        steps, days = inputs.lead.unbind(-1)
        lead = torch.stack([steps.log() / 2, 2 / steps, days.log() / 2, days.clamp(max=1)], -1)
        calendar = self.from_calendar(torch.cat([inputs.moments[:, RECENT_WINDOWS:], lead], -1))[:, None, None]
        shift, gain = self.from_state(state)[..., None, :].chunk(2, -1)
        calendar_shift, calendar_gain = calendar.chunk(2, -1)
        city = torch.cat([features[:, -1:], 2 * persistence.mean(1, keepdim=True)[..., None]], -1)
        fitted = _fitted_features(inputs, baselines[..., 0], floor)
        shared = self.from_city(city) + self.from_city_fitted(fitted[:, -1:]) + calendar_shift
        hidden = self.from_step(features).add_(self.from_fitted(fitted)).add_(shift).add_(shared)
        hidden = self.blocks(hidden.addcmul_(gain, calendar_gain))
        hidden = self.norm(hidden)
        choice, carried, own = self.head(hidden).float().split([BASELINES, CARRIED, CORRECTIONS], -1)
        change, below, above, skew, any_shift = own.unbind(-1)

        residuals = self.carry(_with_company(residual.flatten(-2)))
        base = (choice.softmax(-1) * baselines).sum(-1)
        hints = torch.cat([inputs.hints, _towards_seasonal(inputs, base, floor)[..., None]], -1)
        change = change + (carried * residuals[..., None, :]).sum(-1) + (self.trust(hidden) * hints).sum(-1)
        change = change.clamp(-8, 8)
        middle = (base + floor) * change.exp()
        mean = level * (base + 0.02) * (change + skew).clamp(-8, 8).exp()
        return Outputs(
            mean=mean,
            q10=level * (middle * torch.sigmoid(1 - 2 * below) - floor),
            q50=level * (middle - floor),
            q90=level * (middle * (1 + (2 * above - 1).clamp(max=6).exp()) - floor),
            any_logit=mean.detach().log() + 3 * any_shift,
        )


class DayWeights(nn.Module):
    """Weights over past days: group x area x feature x head x (recent window or step ahead) x past day."""

    def __init__(self) -> None:
        super().__init__()
        self.run_up = nn.Linear(2 * RECENT_WINDOWS + 2, DAY_WIDTH)
        self.city_run_up = nn.Linear(2 * RECENT_WINDOWS + 2, DAY_WIDTH, bias=False)
        self.likeness = nn.Sequential(nn.ReLU(), _perceptron(DAY_WIDTH, DAY_WIDTH, HEADS))
        self.moment = nn.Linear(MOMENT_FEATURES, DAY_WIDTH, bias=False)
        self.pair = nn.Linear(PAIR_FEATURES, DAY_WIDTH)
        self.fit = nn.Sequential(nn.ReLU(), nn.Linear(DAY_WIDTH, HEADS))
        # The heads start as: like days; the same weekday; recent like days; every day.
        self.prior = nn.Parameter(torch.zeros(PAIR_FEATURES, HEADS))
        with torch.no_grad():
            self.prior[:4] = torch.tensor([[1, 4, 0, 0], [-0.3, -0.3, -2, 0], [0, 0, 0, 0], [3, 2, 3, 0]])

    def forward(self, inputs: Inputs, recent_floor: Tensor) -> Tensor:
        gaps = _squash(_log_ratio(inputs.recent[..., None], inputs.before, recent_floor[..., None]))
        size = (inputs.level.log() / 4)[..., None, None].expand_as(gaps[..., :1, :])
        tokens = torch.cat([gaps, gaps.abs(), inputs.before_seen.mean(-2, keepdim=True), size], -2).transpose(-1, -2)
        likeness = 2 * self.likeness(self.run_up(tokens) + self.city_run_up(tokens[:, -1:]))
        calendar = 2 * self.fit(self.pair(inputs.pairs) + self.moment(inputs.moments)[:, :, None])
        calendar = (calendar + inputs.pairs @ self.prior).permute(0, 3, 1, 2).contiguous()
        unseen = NEVER * (torch.cat([inputs.before_seen, inputs.after_seen], -2) - 1)
        likeness = likeness.transpose(-1, -2).contiguous()
        return torch.softmax((calendar[:, None, None] + unseen[..., None, :, :]).add_(likeness[..., None, :]), -1)


class SeriesState(nn.Module):
    """One vector for each series, which has heard from its area's other features, the city and the other areas."""

    def __init__(self, width: int) -> None:
        super().__init__()
        features = (HEADS + 3) * RECENT_WINDOWS + 3 * (LAST_STEPS + len(LONG_DAYS)) + 3
        self.own = nn.Linear(features, width)
        self.calendar = nn.Linear(MOMENT_FEATURES, width, bias=False)
        self.traits = _zero_initialised(TRAITS, width)
        self.first = Block(width, width)
        self.norm = nn.LayerNorm(width)
        self.sibling = nn.Linear(width, width, bias=False)
        self.city = nn.Linear(width, width, bias=False)
        self.ask = nn.Linear(width, 3 * AREA_HEADS * AREA_HEAD_WIDTH)
        self.heard = nn.Linear(AREA_HEADS * AREA_HEAD_WIDTH, width)
        self.last = nn.Sequential(Block(width, 3 * width // 2), nn.LayerNorm(width))

    def forward(self, inputs: Inputs, residual: Tensor, recent_floor: Tensor) -> Tensor:
        level = inputs.level[..., None]
        features = [
            _squash(residual).flatten(-2),
            (inputs.recent + recent_floor).log() * inputs.recent_seen.clamp(max=1) / 2,
            inputs.recent_seen.clamp(max=1),
            inputs.before_seen.sum(-1).log1p() / 3,
            2 * (inputs.own.sqrt() - 1).clamp(max=3),
            _squash(_log_ratio(inputs.own, inputs.own.roll(-1, -1), 0.02 + 0.5 / level)),
            inputs.own_seen.log1p() / 4,
            level.log() / 3,
            (level / _siblings(level)).log().clamp(-3, 3),
            torch.full_like(level, float(level.shape[2] > 1)),
        ]
        state = self.own(torch.cat(features, -1)) + self.traits(inputs.traits)
        state = self.first(state + self.calendar(inputs.moments[:, :1, None]))
        told = self.norm(state)
        groups, areas, kinds, _ = told.shape
        questions = self.ask(told).view(groups, areas, kinds, 3, AREA_HEADS, -1).permute(3, 0, 2, 4, 1, 5).flatten(2, 3)
        answers = functional.scaled_dot_product_attention(*questions).transpose(1, 2).reshape(groups, areas, kinds, -1)
        state = state + self.heard(answers) + self.city(told[:, -1:])
        if kinds > 1:
            state = state + self.sibling(_siblings(told))
        result: Tensor = self.last(state)
        return result


class Block(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.change = _perceptron(width, inner, width)

    def forward(self, hidden: Tensor) -> Tensor:
        result: Tensor = self.change(self.norm(hidden)).add_(hidden)
        return result


def _baselines(
    inputs: Inputs, weights: Tensor, residual: Tensor, floor: Tensor, recent_floor: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For each step ahead: forecasts to pick among, what is known of them, and how residuals lasted on past days."""
    followed = inputs.after[..., :1, :, :]
    mixes = (weights * followed).sum(-1)
    main, main_weights = mixes[..., 0, :], weights[..., 0, :, :]
    previous, following, wide = (inputs.after[..., 1 : len(AROUND), :, :] * weights[..., :1, :, :]).sum(-1).unbind(-2)

    # These only describe the past days; keeping them out of the gradient halves the cost of training.
    with torch.no_grad():
        roots = (followed + floor[..., None, None]).sqrt_()
        centres = (weights * roots).sum(-1, keepdim=True)
        deviations = roots - centres
        variances = deviations.square().mul_(weights).sum(-1, keepdim=True) + 1e-5
        deviation, variance = deviations[..., 0, :, :], variances[..., 0, :, :]
        calm = main_weights / (1 + 2 * deviation.square() / variance)
        robust = (calm * followed[..., 0, :, :]).sum(-1) / calm.sum(-1)
        run_up = (inputs.before[..., LAST_THREE, :] + recent_floor[..., LAST_THREE, None]).log()[..., None, :]
        run_up = run_up - (main_weights * run_up).sum(-1, keepdim=True)
        run_up_variance = (main_weights * run_up.square()).sum(-1) + 1e-3
        persistence = (main_weights * run_up * deviation).sum(-1) / (run_up_variance * variance[..., 0]).sqrt()
        spreads = (variances.sqrt() / centres)[..., 0]
        days_seen = inputs.after_seen.sum(-1)
        concentration = main_weights.square().sum(-1).sqrt() * days_seen.clamp(max=1)

    smooth = (previous + 2 * main + following) / 4
    # The city's shape at this area's level is the better guess wherever the area's own counts are thin.
    borrowed = main[:, -1:] * (wide + 0.02) / (wide[:, -1:] + 0.02)
    flat = torch.stack([inputs.own[..., 0], inputs.recent[..., LAST_TWELVE], inputs.own[..., -1]], -1)
    baselines = torch.cat(
        [
            mixes.transpose(-1, -2),
            torch.stack([robust, smooth, wide, borrowed], -1),
            flat[..., None, :].expand(*main.shape, 3),
        ],
        -1,
    )
    logs = (baselines + floor[..., None]).log()
    described = [
        (main * inputs.level[..., None] + 0.1).log() / 3,
        (main * inputs.level[..., None]).clamp(0, 4) / 2,
        _squash(_log_ratio(previous, main, floor)),
        _squash(_log_ratio(following, main, floor)),
        _squash(_log_ratio(main, main[:, -1:], floor)),
        _squash(_log_ratio(main, _siblings(main), floor)),
        persistence,
        _squash(persistence * spreads[..., 0, :] * residual[..., 0, LAST_THREE, None] / run_up_variance.sqrt()),
        days_seen.log1p() / 2,
        days_seen.clamp(max=1),
        2 * concentration,
    ]
    spread_features = (spreads + 0.003).log().transpose(-1, -2) / 2 + 1
    features = [logs / 2, _squash(logs - logs[..., :1]), spread_features, torch.stack(described, -1)]
    return baselines, torch.cat(features, -1), persistence


def _towards_seasonal(inputs: Inputs, guess: Tensor, floor: Tensor) -> Tensor:
    """The log ratio that would turn a guess into the regression's seasonal count, where it has one."""
    return _log_ratio(inputs.expected / inputs.level[..., None], guess, floor) * inputs.step_traits[..., HAS_SEASONAL]


def _fitted_features(inputs: Inputs, main: Tensor, floor: Tensor) -> Tensor:
    gap, change = _towards_seasonal(inputs, main, floor), inputs.hints[..., :SOURCES].sum(-1)
    ratios = torch.cat([inputs.hints, torch.stack([gap, change, gap + change], -1)], -1)
    return torch.cat([inputs.step_traits, _squash(ratios)], -1)


def _zero_initialised(inputs: int, outputs: int) -> nn.Linear:
    """A layer that adds nothing until it is trained."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def _perceptron(inputs: int, inner: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, inner), nn.ReLU(inplace=True), nn.Linear(inner, outputs))


def _log_ratio(top: Tensor, bottom: Tensor, floor: Tensor) -> Tensor:
    return ((top + floor) / (bottom + floor)).log()


def _squash(log_ratio: Tensor) -> Tensor:
    """Makes a change of a few percent visible, without letting a tenfold one drown it."""
    return 6 * log_ratio * (1 + 12 * log_ratio.abs()).rsqrt()


def _siblings(values: Tensor) -> Tensor:
    """The mean of the same area's other features; a lone feature is its own sibling."""
    kinds = values.shape[2]
    if kinds <= 2:
        return values.flip(2)
    return torch.stack([values.roll(shift, 2) for shift in range(1, kinds)]).mean(0)


def _with_company(values: Tensor) -> Tensor:
    return torch.cat([values, _siblings(values), values[:, -1:].expand_as(values)], -1)
