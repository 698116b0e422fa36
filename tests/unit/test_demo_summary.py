import pytest

from trimtab_cli.demo.summary import WorkloadSummary, comparison

CASES = {
    "the HPA falls behind": ((0.09, 12), (0.45, 9), "The HPA held less, 9.00 cores against 12.00, but fell behind"),
    "trimtab falls behind": ((0.45, 9), (0.09, 12), "trimtab held less, 9.00 cores against 12.00, but fell behind"),
    "the HPA loses on both": ((0, 6), (0.2, 9), "The HPA was late more often, though it held 9.00"),
    "a saving": ((0, 6), (0, 12), "0.50 times"),
    "a loss": ((0, 12), (0, 6), "2.00 times"),
}


@pytest.mark.parametrize(("ours", "hpa", "words"), CASES.values(), ids=list(CASES))
def test_cores_are_compared_only_at_the_same_lateness(ours, hpa, words):
    said = comparison(*(WorkloadSummary("checkout", 0, late, 2, 2, cores, 3) for late, cores in (ours, hpa)))
    assert words in said
    assert ("times" in said) == (ours[0] == hpa[0])
