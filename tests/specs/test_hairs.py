"""Many boxed alternatives, of which one is met by a hair or none is, against evaluating every record."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from tests.specs.brute_force import Table, random_network, records

DOMAIN = sx.Domain([-3, 0, 0, -2], [4, 1, 1, 2], integer=[0, 3], one_hot=[[1, 2]])


@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, Fraction(1, 10**320)), (7, 10**320), (8, 1)])
def test_a_proof_does_not_survive_the_loss_of_a_hair(seed, scale):
    network, random = random_network(seed, 4), np.random.default_rng(seed)
    table, starts = Table(network, records(DOMAIN)), [Fraction(k, 2) - 4 for k in range(1, 13)]
    tops = [max(y[0] for x, y in table.outputs.items() if start <= x[0] < start + 2) for start in starts]

    def formula(met):
        hairs = [0 if k == met else Fraction(1, 10**30) if k % 6 == 0 else 1 for k in range(len(starts))]
        return sx.Never(
            lambda x, y: sx.any_of(
                (x[0] >= start) & (x[0] < start + 2) & (y[0] * scale >= (top + hair) * scale)
                for start, top, hair in zip(starts, tops, hairs)
            )
        )

    proof, false = sx.prove(network, formula(None), DOMAIN, workers=1).proof(), formula(6 * random.integers(2))
    assert proof.claim["verdict"] == "holds" and any("alternatives" in record for record in proof.records())
    assert sx.prove(network, false, DOMAIN, workers=1).verdict == "violated"
    damaged = replace(proof, claim=proof.claim | {"specification": false.on(network, DOMAIN).to_json()})
    for floats in (True, False):
        assert proof.check(1, floats=floats) and not damaged.check(1, floats=floats)
