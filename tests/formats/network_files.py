"""A small `.nnet` file, and the header of a native one."""

import json

from safetensors import safe_open

import sdn_exact as sx

NNET = """// Two inputs, two neurons and one output
2,2,1,2,
2,2,1,
0,
0,-1.5,
10,1.5,
4,0,0.1,
3,1,2,
1,0.5,
-1,0,
0.1,
0,
1e-1,7,
-0.2,
"""


def nnet(text, tmp_path):
    (tmp_path / "n.NNET").write_bytes(text.encode())
    return sx.load(tmp_path / "n.NNET")


def head_of(path):
    with safe_open(path, "np") as stored:
        return json.loads(stored.metadata()["sdn_exact"])
