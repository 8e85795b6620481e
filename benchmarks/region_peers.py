"""Other region enumerators, which certify nothing. Each returns its count of regions."""

from __future__ import annotations

import numpy as np

from sdn_exact.model.network import Network

# Edge subdivision (Berzins, 2023) is on no package index. On another machine it took this share of
# affinitree's time, which gives only an estimate here.
EDGE_SUBDIVISION_SHARE = {
    "3-32-32-3": 0.33 / 13.9,
    "4-16-16-3": 0.12 / 1.87,
    "5-16-16-3": 1.48 / 14.1,
    "8-10-10-3": 2.0 / 2.3,
}


def regioncam(network: Network) -> int:
    from regioncam import Regioncam

    plane = Regioncam(1)
    for layer in network.layers:
        matrix = layer.affine.matrix.floats.astype(np.float32)
        plane.linear(np.ascontiguousarray(matrix[:, :-1].T), matrix[:, -1].copy())
        plane.relu()
    return plane.num_faces


def affinitree(network: Network) -> int:
    from affinitree import AffFunc, AffTree, Architecture, Polytope, builder

    architecture = Architecture(network.inputs)
    for layer in network.layers:
        matrix = layer.affine.matrix.floats
        architecture.linear(AffFunc.from_mats(matrix[:, :-1].copy(), matrix[:, -1].copy()))
        architecture.relu()
    cube = AffTree.from_poly(
        Polytope.hyperrectangle(network.inputs, [(-1.0, 1.0)] * network.inputs), AffFunc.identity(network.inputs)
    )
    return builder.from_layers(architecture, cube).num_terminals()
