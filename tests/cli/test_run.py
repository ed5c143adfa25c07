from pathlib import Path

import numpy as np
import pytest

from tilesparse.api.plan.plan import Plan

X = np.array([[1.0, 2], [3, 4], [5, 6]])
Y = [[11, 14], [-9, -12]]


def product(command, matrix, features, *options):
    np.save("x.npy", features)
    assert command.json("run", matrix, "--features", "x.npy", "--output", "y.npy", *options)["check"]["passed"]
    return np.load("y.npy")


def write_matrix(field, entries):
    Path("m.mtx").write_text(f"%%MatrixMarket matrix coordinate {field} general\n1 2 2\n{entries}")
    return "m.mtx"


def test_without_a_matrix_a_generated_graph_is_multiplied_and_checked(command):
    report = command.json("run")
    nnz, timed = report["matrix"]["nnz"], report["product"]
    assert report["plan"]["tile_nnz"] + report["plan"]["row_nnz"] == nnz
    assert (timed["shape"], timed["dtype"]) == ([4659, 128], "float32")
    assert timed["gflops"] == pytest.approx(2 * nnz * 128 / timed["seconds"] / 1e9)
    assert 0 < report["check"]["share_of_bound"] < 1


def test_the_report_names_the_split_the_speed_and_the_check(command):
    text = command.text("run", "a.mtx", "--strategy", "rows")
    for words in ["2 x 3, 3 entries", "3 entries (100.0%)", "GFLOP/s", "passed against SciPy"]:
        assert words in text


@pytest.mark.parametrize(("strategy", "idle"), [("rows", "tile_nnz"), ("tiles", "row_nnz")])
def test_a_forced_strategy_leaves_the_other_engine_idle(command, strategy, idle):
    plan = command.json("run", "gen:mycielskian8", "--strategy", strategy, "--width", 32)["plan"]
    assert (plan["strategy"], plan["width"], plan[idle]) == (strategy, 32, 0)


def test_tuning_is_passed_to_the_planner(command):
    assert command.json("run", "gen:mycielskian8", "--tune")["plan"]["tuned"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_result_is_saved_in_the_type_asked_for(command, dtype):
    result = product(command, "a.mtx", X, "--dtype", dtype)
    assert (result.dtype, result.tolist()) == (dtype, Y)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_pytorch_operands_give_the_same_result(command, dtype):
    pytest.importorskip("torch")
    options = ["--framework", "torch", "--dtype", dtype]
    assert product(command, "a.mtx", X, *options).tolist() == Y
    assert command.json("run", "gen:mycielskian8", *options)["product"]["dtype"] == dtype


@pytest.mark.parametrize(
    "features", [X[:, 0], X.reshape(3, 1, 2), X[:, :0], np.asfortranarray(X), X.astype(">f8"), X > 2]
)
def test_features_may_have_any_trailing_shape_and_layout(command, features):
    expected = np.tensordot([[1, 0, 2], [0, -3, 0]], features, 1)
    assert np.array_equal(product(command, "a.mtx", features), expected)


def test_infinities_pass_through_and_are_counted(command):
    assert product(command, "a.mtx", [1, np.inf, 1]).tolist() == [3, -np.inf]
    assert "1 results are infinite or NaN" in command.text("run", "a.mtx", "--features", "x.npy")


def test_integers_are_multiplied_exactly(command):
    matrix = write_matrix("integer", f"1 1 {2**60}\n1 2 1\n")
    assert product(command, matrix, np.int8([1, 1])).tolist() == [2**60 + 1]
    assert command.json("run", matrix)["product"]["dtype"] == "float64"


def test_unsigned_integers_keep_their_top_bit(command):
    assert product(command, write_matrix("pattern", "1 1\n1 2\n"), np.uint64([2**63, 1])).tolist() == [2**63 + 1]


def test_a_complex_matrix_keeps_its_imaginary_part(command):
    matrix = write_matrix("complex", "1 1 1 2\n1 2 0 1\n")
    assert product(command, matrix, [1.0, 3]).tolist() == [1 + 5j]
    assert command.json("run", matrix, "--dtype", "float32")["product"]["dtype"] == "complex64"
    assert "complex" in command.error("run", matrix, "--dtype", "float16")


def test_values_too_large_for_the_type_are_refused(command):
    matrix = write_matrix("real", "1 1 1e9\n1 2 1\n")
    assert "too large for float16" in command.error("run", matrix, "--dtype", "float16")


def test_a_wrong_result_fails_and_is_not_saved(command, monkeypatch):
    right = Plan.__matmul__
    monkeypatch.setattr(Plan, "__matmul__", lambda plan, operand: right(plan, operand) * (1 + 1e-9))
    assert "the result is wrong" in command.error("run", "a.mtx", "--output", "y.npy")
    assert not Path("y.npy").exists()


def test_a_prepared_plan_is_used_as_it_was_saved(command):
    command.text("prepare", "a.mtx", "--output", "a.plan", "--strategy", "tiles", "--width", 32)
    report = command.json("run", "a.plan")
    assert (report["plan"]["strategy"], report["plan"]["from_file"]) == ("tiles", True)
    assert report["product"]["width"] == 32
    assert product(command, "a.plan", X, "--dtype", "float32").tolist() == Y
    assert "--tune is for planning" in command.error("run", "a.plan", "--tune")
    assert "--strategy is for planning" in command.error("run", "a.plan", "--strategy", "auto")
    assert "--symmetric is for matrix files" in command.error("run", "a.plan", "--symmetric")


def test_random_features_have_the_type_that_a_saved_plan_was_made_for(command):
    command.text("prepare", "a.mtx", "--output", "a.plan", "--dtype", "float32")
    assert command.json("run", "a.plan")["product"]["dtype"] == "float32"
    assert product(command, "a.plan", X).dtype == np.float64


def test_no_damage_to_the_header_of_the_features_escapes_as_another_error(command):
    np.save("x.npy", X)
    whole = Path("x.npy").read_bytes()
    for at in range(whole.index(b"}")):
        Path("x.npy").write_bytes(whole[:at] + b"[" + whole[at + 1 :])
        assert command.error("run", "a.mtx", "--features", "x.npy").startswith("error: x.npy")


def test_a_cut_plan_is_refused(command):
    command.text("prepare", "a.mtx", "--output", "a.plan")
    Path("a.plan").write_bytes(Path("a.plan").read_bytes()[:-5])
    assert "a.plan" in command.error("run", "a.plan")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mtx", "missing.mtx: No such file"),
        ("gen:nothing", "no generator called 'nothing'"),
        ("gen:arxiv@big", "expected a number after @"),
        ("gen:arxiv --one-based", "--one-based is for matrix files"),
        ("--device cuda:99", "is not available"),
        ("--framework jax", "--framework must be one of"),
        ("--dtype bfloat16", "add --framework torch"),
        ("--width 2000000000", "cannot fit"),
        ("a.mtx --features x.npy --width 3", "have width 2"),
        ("gen:mycielskian3 --features x.npy", "has 3 rows, but the matrix has 5 columns"),
        ("a.mtx --features a.mtx", "not a .npy file; save the features as one array"),
        ("a.mtx --features cut.npy", "cut short"),
        ("a.mtx --features two.npy", "176 bytes follow the array"),
        ("a.mtx --features wide.npy", "transpose the features"),
        ("a.mtx --output y.csv", "the suffix must be .npy"),
        ("a.mtx --features words.npy", "expected integers"),
        ("a.mtx --features x.npy --output x.npy", "would overwrite the input x.npy"),
        ("a.mtx --output link", "would overwrite the input a.mtx"),
        ("gen:reddit --output nowhere/y.npy", "its folder does not exist"),
        ("gen:reddit --output .", "not a regular file"),
    ],
)
def test_a_bad_request_is_one_message(command, arguments, message):
    np.save("x.npy", X)
    np.save("words.npy", ["a", "b", "c"])
    np.save("wide.npy", X.T)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    Path("two.npy").write_bytes(Path("x.npy").read_bytes() * 2)
    Path("link").symlink_to("a.mtx")
    assert message in command.error("run", *arguments.split())


def test_a_real_matrix_is_multiplied_and_checked(command, data_dir):
    assert command.json("run", data_dir / "matrices" / "wiki_squirrel.npz")["plan"]["tile_nnz"] > 0
