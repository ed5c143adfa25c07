import pytest

BANNER = "%%MatrixMarket matrix coordinate real general\n9 9 6\n"


def listed(style):
    return "".join(f"{k} {k + 1} {k / 7000:{style}}\n" for k in range(1, 7))


@pytest.mark.parametrize("top", ["", BANNER])
@pytest.mark.parametrize("style", [".6e", ".6f"])
def test_a_cut_anywhere_in_a_last_number_of_fixed_length_is_refused(load_text, top, style):
    text = (top + listed(style)).rstrip()
    assert load_text(text).values[-1] == float(text.split()[-1])
    for length in range(text.rindex(" ") + 2, len(text)):
        with pytest.raises(ValueError, match=f"line {text.count(chr(10)) + 1}: .*cut short"):
            load_text(text[:length])


@pytest.mark.parametrize("end", ["\n", " ", "\n# done"])
def test_a_shorter_last_number_is_whole_if_anything_follows_it(load_text, end):
    assert load_text(listed(".6e") + "7 8 1" + end).values[-1] == 1


def test_typed_numbers_need_no_line_end(load_text):
    assert load_text("1 2 0.5\n" * 9 + "2 1 4").values[-1] == 4


@pytest.mark.usefixtures("small_blocks")
def test_a_long_file_of_numbers_in_no_fixed_format_needs_no_line_end(load_text):
    assert load_text("\n".join(f"{k} {k + 1000}" for k in range(200))).coo().col[-1] == 1199
