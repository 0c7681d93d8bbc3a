import random

import pytest

from fleetplan.importers.juju.constraints import parse_constraints


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mem=1.7G", "mem=1741M"),
        ("mem=4096  root-disk=.5T", "mem=4G root-disk=512G"),
        ("mem=0.1", "mem=1M"),
        ("zones=a,b cpu-cores=02 arch=arm64", "arch=arm64 cores=2 zones=a,b"),
        (r"tags=big\ disk,^old", r"tags=big\ disk,^old"),
        ("image-id=a=b", "image-id=a=b"),
        ("mem= allocate-public-ip=", "mem="),
        ("instance-type=x arch=amd64 root-disk=8G", "arch=amd64 instance-type=x root-disk=8G"),
        ("", ""),
    ],
)
def test_the_grammar(text, expected):
    assert str(parse_constraints(text)) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mem=4g", "capital"),
        ("mem=4GB", "capital"),
        ("mem=-1", "capital"),
        ("mem=9e99P", "past the limit"),
        ("cores=1.5", "whole number"),
        ("cpu=4", "did you mean 'cores'"),
        ("cores=1 cpu-cores=2", "given twice"),
        ("mem = 4G", "key=value"),
        ("arch=x86", "one of amd64"),
        ("zones=^a", "cannot exclude"),
        ("allocate-public-ip=yes", "true, false"),
        ("instance-type=x mem=4G cores=2", "ambiguous constraints: instance-type overlaps with cores and mem"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(ValueError, match=words):
        parse_constraints(text)


@pytest.mark.parametrize(
    ("model", "own", "merged", "dropped"),
    [
        ("mem=8G zones=a", "instance-type=x", "instance-type=x zones=a", "mem=8G"),
        ("arch=amd64 root-disk=8G", "instance-type=x", "instance-type=x root-disk=8G", "arch=amd64"),
        ("instance-type=x", "mem=", "mem=", "instance-type=x"),
        ("instance-type=x", "root-disk=8G", "instance-type=x root-disk=8G", ""),
        ("cores=8 mem=32G tags=a,b", "mem=8G tags=c", "cores=8 mem=8G tags=c", ""),
        ("allocate-public-ip=true", "allocate-public-ip=", "allocate-public-ip=true", ""),
    ],
)
def test_merging(model, own, merged, dropped):
    assert tuple(map(str, parse_constraints(own).with_fallback(parse_constraints(model)))) == (merged, dropped)


def test_any_text_is_refused_or_reads_back_as_it_is_written_and_merges_without_conflict():
    rng, read = random.Random(3), []
    keys = ["mem", "cores", "cpu-cores", "arch", "instance-type", "tags", "zones", "root-disk", "x", ""]
    pieces = ["1", "7", ".", "G", "M", "e", "^", ",", "a", "=", "\\ ", "amd64", "-", "\u0663", "\t"]
    for _ in range(3000):
        words = (f"{rng.choice(keys)}={''.join(rng.choices(pieces, k=rng.randint(0, 3)))}" for _ in range(2))
        try:
            read.append(parse_constraints(" ".join(words)))
        except ValueError:
            continue
    assert len(read) > 100
    for constraints in read:
        merged, _ = constraints.with_fallback(rng.choice(read))
        assert parse_constraints(str(constraints)) == constraints
        assert parse_constraints(str(merged)).values.items() >= constraints.values.items()
