"""The epidemic in plain NumPy, with a dense matrix for each step and all runs at once."""

import numpy as np


def matrix(source, target, zones):
    """Each row's shares, from the two zones of each person. An empty row stays put."""
    counts = np.bincount(source * zones + target, minlength=zones**2).reshape(zones, zones).astype(float)
    empty = np.flatnonzero(counts.sum(1) == 0)
    counts[empty, empty] = 1
    return counts / counts.sum(1, keepdims=True)


def plain_seir(where, homes, residents, seeded, *, slots, moves, runs=1, generator=None, r0=6.72):
    """Yields [run, zone, compartment] at the start and after each step of `where` [person, step].

    With no generator, it takes expected values.
    """
    zones, steps = len(residents), where.shape[1]
    state = np.zeros((runs, zones, 4), float if generator is None else np.int64)
    state[..., 0], state[..., 2] = residents - seeded, seeded
    some = np.multiply if generator is None else generator.binomial
    yield state
    for step in range(steps):
        s, e, i, r = np.moveaxis(state, 2, 0)
        if moves:
            met = i / np.maximum(state.sum(2), 1e-9)
        else:
            present = matrix(homes, where[:, step], zones)
            met = (i @ present / np.maximum(residents @ present, 1e-9)) @ present.T
        exposed, sickened, removed = some(s, r0 / 7 / slots * met), some(e, 1 / 3 / slots), some(i, 1 / 7 / slots)
        state = np.stack([s - exposed, e + exposed - sickened, i + sickened - removed, r + removed], 2)
        if moves:
            going = matrix(where[:, step], where[:, (step + 1) % steps], zones)
            state = going.T @ state if generator is None else _moved(state, going, generator)
        yield state


def _moved(state, going, generator):
    """Each row is cut down to the zones that it leads to, which is far quicker than drawing over all of them."""
    targets = np.argsort(going == 0, 1, kind="stable")[:, : (going > 0).sum(1).max()][:, ::-1]
    drawn = generator.multinomial(state, np.take_along_axis(going, targets, 1)[:, None])
    arrived = np.zeros_like(state)
    np.add.at(arrived, (slice(None), targets), drawn.swapaxes(2, 3))
    return arrived
