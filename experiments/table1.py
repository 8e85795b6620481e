"""The paper's Table 1, SDNs and ReLU networks on MNIST: python -m experiments.table1 FOLDER_OF_IDX_FILES"""

import argparse
from dataclasses import replace

import sdn_exact as sx

# Groups in the two hidden layers: the paper's SDN accuracy, sat-rate and ReLU accuracy, in percent.
PAPER = {
    (16, 12): (95.08, 81.64, 97.80),
    (24, 18): (95.24, 85.25, 98.12),
    (32, 24): (95.32, 93.49, 98.21),
    (40, 30): (95.45, 96.37, 98.28),
}
GROUP_SIZES, ALPHA = (4, 2), 2
SETTINGS = {"batch_size": 256, "jitter": 0.33}  # The rest are the defaults of `train`.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.table1", description=__doc__)
    parser.add_argument("mnist", metavar="FOLDER")
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--door-reach", type=float, default=1.0, help="0 is the ordinary gradient")
    parser.add_argument("--columns", type=int, default=len(PAPER), help="run only the first so many sizes")
    parser.add_argument("--validate", action="store_true", help="score on a held-out tenth, to choose settings")
    args = parser.parse_args()
    data = sx.load_data(args.mnist)
    if args.validate:
        data = replace(data, test=None)
    elif data.test is None:
        parser.error("the folder has no test set (t10k-images-idx3-ubyte.gz); add it, or use --validate")
    settings = SETTINGS | {"epochs": args.epochs, "seed": args.seed, "door_reach": args.door_reach}
    print(f"Percent on the {'validation' if args.validate else 'test'} set, with the paper's test figures in brackets.")
    print("| Groups | SDN accuracy | Sat-rate | ReLU accuracy | Gap |\n|---|---|---|---|---|")
    for groups, paper in [*PAPER.items()][: args.columns]:
        hidden = [count * size for count, size in zip(groups, GROUP_SIZES)]
        sdn, relu = (
            sx.train(data, hidden=hidden, activations=activations, validation=0.1 * args.validate, **settings)
            for activations in ([sx.Door(size, ALPHA) for size in GROUP_SIZES], sx.Relu())
        )
        ours = sdn.accuracy, sdn.sat_rate, relu.accuracy, relu.accuracy - sdn.accuracy
        cells = (f"{100 * our:.2f} ({their:.2f})" for our, their in zip(ours, (*paper, paper[2] - paper[0])))
        print(f"| {groups} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
