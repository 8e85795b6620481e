"""Make the synthetic applicants and the pipeline of the example claims file: python -m experiments.loans [FOLDER]"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS, CATEGORIES = ["income", "debt", "years"], ["housing", "sex"]


def applicants(count: int = 500) -> pd.DataFrame:
    """Their past decisions were noisy, and held a little against women."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": random.integers(20, 121, count),
            "debt": random.integers(0, 61, count),
            "years": random.integers(0, 21, count),
            "housing": random.choice(["own", "rent", "other"], count, p=[0.4, 0.5, 0.1]),
            "sex": random.choice(["female", "male"], count),
        }
    )
    merit = np.log(table.income / 60) - table.debt / 50 + table.years / 25 + 0.2 * (table.housing == "own")
    score = merit + 0.15 * (table.sex == "male") + random.normal(0, 0.2, count)
    return table.assign(decision=np.where(score > 0, "grant", "deny"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("examples/loans"))
    folder, table = parser.parse_args().folder, applicants()
    inputs = table.drop(columns="decision").astype(dict.fromkeys(NUMBERS, "float32"))
    columns = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    pipeline = make_pipeline(columns, MLPClassifier((12, 6), alpha=1, max_iter=2000, random_state=0))
    model = to_onnx(pipeline.fit(inputs, table.decision), inputs[:1], name="loans")
    (folder / "pipeline.onnx").write_bytes(model.SerializeToString())
    table.to_csv(folder / "applicants.csv", index=False)


if __name__ == "__main__":
    main()
