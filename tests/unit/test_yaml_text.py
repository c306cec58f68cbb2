import pytest
import yaml
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_text import dump, load_mapping, merged, same
from hypothesis import given, settings
from hypothesis import strategies as st

LOOKALIKES = [
    "y",
    "No",
    "1e3",
    "0755",
    "0o17",
    "2026-01-01",
    "1:30",
    "~",
    "null",
    "1_000",
    ".5",
    "<<",
    "=",
    "a: b",
    "a:",
]
TEXTS = st.text() | st.sampled_from(LOOKALIKES)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
MAPPINGS = st.dictionaries(
    TEXTS, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)
)


@settings(derandomize=True, deadline=None, database=None)
@given(MAPPINGS)
def test_what_is_written_reads_back_the_same_under_either_set_of_rules(data):
    assert same(load_mapping(dump(data), "values"), data)
    assert same(yaml.safe_load(dump(data)), data)


@pytest.mark.parametrize(
    "text",
    [
        "a: {b: 1}\nc: {b: 1}",
        "\ufeff---\r\n# note\r\na:\r\n  b: 1\r\nc:\r\n  b: 1.0\r\n",
        '{\n\t"a": {"b": 1},\n\t"c": {"b": 1}\n}',
        "a: &shared {b: 1}\nc:\n  <<: *shared\n...\n",
        "---\n---\n  a: {b: 1}\n  c: {b: 1}\n---\n",
    ],
)
def test_forms_that_mean_the_same(text):
    assert same(load_mapping(text, "values"), {"a": {"b": 1}, "c": {"b": 1}})


def test_plain_scalars_are_read_as_helm_reads_them():
    assert load_mapping("a: [y, 1e3, 0755, 0o17, 2026-01-01, 1:30]", "values")["a"] == [
        True,
        1000,
        493,
        15,
        "2026-01-01",
        "1:30",
    ]
    assert not same({"a": True}, {"a": 1})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{a: 2, <<: {a: 1}}", 1),
        ("{<<: {a: 1}, a: 2}", 2),
        ("{<<: [{a: 1}, {a: 3}]}", 1),
        ("a: 1234e567", "1234e567"),
        ("a: 0x123456789abcdef0123", "0x123456789abcdef0123"),
    ],
)
def test_merge_keys_and_overflows_are_read_as_helm_reads_them(text, value):
    assert load_mapping(text, "values") == {"a": value}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\n---\nb: 2", "ambiguous"),
        ("a: 1\na: 2", "repeats the key 'a' at line 2"),
        ("password: 'hunter2", "not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a:\n\tb: 1", "Line 2 is indented with a tab"),
        ("```yaml\na: 1\n```", "Line 1 is a Markdown fence"),
        ("a: .inf", "JSON cannot hold"),
        ("a: &a [*a]", "nested more than"),
        pytest.param(BOMB, "once its aliases are expanded", id="aliases"),
        pytest.param("a: " + "[" * 500 + "]" * 500, "nested more than", id="depth"),
        pytest.param("a: " + "x" * 4_000_000, "characters", id="size"),
    ],
)
def test_refusals_name_the_cause_and_not_the_content(text, words):
    with pytest.raises(InputError) as caught:
        load_mapping(text, "values")
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_merging_goes_into_mappings_only():
    assert merged({"a": {"b": 1, "c": [1]}, "d": 1}, {"a": {"c": [2]}, "d": None}) == {
        "a": {"b": 1, "c": [2]},
        "d": None,
    }
