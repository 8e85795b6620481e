import json

import numpy as np
import pytest
import torch

import sdn_exact as sx
from sdn_exact.cli.main import main

QUICK = {"samples": 600, "epochs": 60, "progress": False}


@pytest.mark.parametrize(
    "options",
    [{}, {"activations": "relu"}, {"loss": "squared"}, {"activations": "door:3:4,relu", "jitter": 0.05}],
    ids=str,
)
def test_it_learns(options):
    training, fresh = sx.train("disc", **QUICK, **options), sx.load_data("disc", seed=9)
    assert np.mean(training.network.classify(fresh.inputs) == fresh.labels) > 0.9
    assert training.accuracy == training.history[-1]["validation_accuracy"]
    assert training.sat_rate == pytest.approx(training.history[-1]["validation_sat_rate"])


def test_a_seed_repeats_and_leaves_torch_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (sx.train("xor", samples=300, epochs=3, seed=seed).network.hash for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_the_penalty_raises_the_sat_rate():
    without, strong = (
        sx.train("wave", hidden=(6, 6), activations="door:3", penalty=weight, **QUICK) for weight in (0, 3)
    )
    assert strong.sat_rate > without.sat_rate + 0.1


@pytest.mark.parametrize(
    ("offset", "scale", "dtype"), [(40, 1e3, "float32"), (1.7e9, 10, "float64"), (0, 1e-40, "float64")]
)
def test_the_network_reads_raw_units(offset, scale, dtype):
    data = sx.load_data("corner", samples=600)
    inputs = np.column_stack([offset + scale * data.inputs[:, 0], data.inputs[:, 1], np.full(600, 0.1)])
    network = sx.train(inputs, data.labels, epochs=40).network
    assert network.dtype == dtype and network.domain == sx.Box(inputs.min(0), inputs.max(0))
    assert np.mean(network.classify(inputs, dtype) == data.labels) > 0.95


def test_a_callback_sees_each_epoch_and_can_stop():
    epochs = []
    training = sx.train("disc", **QUICK, callback=lambda epoch: epochs.append(epoch) or epoch.number == 3)
    assert [epoch.number for epoch in epochs] == [1, 2, 3] and len(training.history) == 3
    assert epochs[0].network.hash != epochs[2].network.hash == training.network.hash


def test_ctrl_c_keeps_the_last_epoch():
    def interrupt(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    training = sx.train("disc", **QUICK, callback=interrupt)
    assert (
        training.interrupted
        and training.network.hash == sx.train("disc", **QUICK, callback=lambda e: e.number == 2).network.hash
    )


def test_a_start_keeps_its_function_and_class_order():
    start, points = sx.example(), np.random.default_rng(0).random((500, 2))
    names = np.array(start.class_names)[start.classify(points)]
    training = sx.train(points, names, start=start, epochs=1, learning_rate=0)
    assert training.network.class_names == ("sea", "land") and training.accuracy == 1
    assert training.network.domain == start.domain
    np.testing.assert_allclose(training.network.evaluate(points), start.evaluate(points), atol=1e-3)


@pytest.mark.parametrize(("outputs", "details"), [(1, {}), (2, {"argmin": True})])
def test_a_start_keeps_its_decision_rule(outputs, details):
    torch.manual_seed(0)
    start = sx.SDN([2, 8, outputs]).to_network(**details)
    training = sx.train("corner", start=start, **QUICK)
    assert training.network.decision_rule == start.decision_rule and training.accuracy > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": (5, 4)}, "groups of 2"),
        ({"hidden": (0,)}, "width"),
        ({"hidden": (10**5, 10**5)}, "limit"),
        ({"epochs": 0}, "epochs"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"learning_rate": 1e6, "epochs": 20}, "diverged"),
        ({"lr": 0.1}, "no option 'lr'"),
        ({"activations": "tanh"}, "unknown"),
        ({"start": sx.example(), "hidden": 4}, "own layers"),
        ({"domain": sx.Box(0, [1, 1, 1])}, "3 bounds"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(sx.InputError, match=message):
        sx.train("disc", samples=300, **options)


def test_from_a_table_to_a_verdict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"{age},{pay},{'yes' if age + pay > 90 else 'no'}" for age in range(20, 70, 3) for pay in range(0, 100, 7)]
    (tmp_path / "loans.csv").write_text("\n".join(["age,pay,approved", *rows]))
    assert main(["train", "loans.csv", "--epochs", "80", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] > 0.9
    network = sx.load("loans.safetensors")
    assert (network.domain, network.class_names) == (sx.Box([20, 0], [68, 98], ["age", "pay"]), ("no", "yes"))
    assert network.classify([[20, 0], [68, 98]]).tolist() == [0, 1] and sx.verify(network).complete
    for words in (
        ["loans.csv"],
        ["loans.csv", "-o", "loans.csv"],
        ["loans.csv", "-o", "no/such.safetensors"],
        ["absent.csv"],
    ):
        assert main(["train", *words]) == 2
    assert sx.load("loans.safetensors") == network


def test_a_given_domain_keeps_the_marks_of_the_data_unless_told_not_to(tmp_path):
    (tmp_path / "d.csv").write_text("age,sex,label\n" + "20,f,0\n30,m,1\n" * 2)
    (tmp_path / "silent.json").write_text('{"sex=m": [0, 1], "age": [0, 99]}')
    (tmp_path / "none.json").write_text('{"lower": 0, "upper": [99, 1, 1], "one_hot": []}')
    for domain, marks, one_hot in (
        (tmp_path / "silent.json", True, ["sex"]),
        (sx.Box(0, [99, 1, 1]), True, ["sex"]),
        (tmp_path / "none.json", True, []),
        (sx.Box(0, [99, 1, 1]), False, []),
    ):
        network = sx.train(tmp_path / "d.csv", domain=domain, marks=marks, epochs=1, progress=False).network
        assert network.domain == sx.Box(0, [99, 1, 1], ["age", "sex=f", "sex=m"], one_hot=one_hot)


def test_a_start_with_one_input_for_two_words_keeps_it(tmp_path):
    (tmp_path / "d.csv").write_text("age,sex,label\n" + "20,f,0\n30,m,1\n" * 2)
    box = sx.Box([20, 0], [30, 1], ["age", "sex=m"], ["sex=m"])
    start = sx.Network.chain([np.eye(2), np.eye(2)], [[0, 0], [0, 0]], [sx.Relu()], domain=box)
    training = sx.train(tmp_path / "d.csv", start=start, integer="age", epochs=1, progress=False)
    assert training.network.domain == box.with_integer("age")
    assert training.data.inputs[:2].tolist() == [[20, 0], [30, 1]]
