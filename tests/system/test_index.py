import random

from vidcheck.system.index import Index


def test_an_index_gives_what_a_dict_of_lists_does():
    chance, index, expected = random.Random(1), Index(), {}
    keys = [chance.choice("aé\udcff😀") + str(number) for number in range(1500)]
    for value in range(5000):  # more than it holds back, so some values of a key are stored and some are not
        key = chance.choice(keys)
        index.add(key, value)
        expected.setdefault(key, []).append(value)
    assert all(index.values_of(key) == expected.get(key, []) for key in keys)
    assert (len(index), list(index), list(index.as_added())) == (
        len(expected),
        list(expected),
        list(expected.items()),
    )
    assert list(index.by_key()) == sorted(expected.items())
    assert [key for key, _ in index.by_key("é1")] == sorted(key for key in expected if key.startswith("é1"))
