from examples import classify


def test_resnet_sees_a_cat_with_equal_logits_both_ways(capsys):
    classify.main()

    ours, theirs, difference = capsys.readouterr().out.splitlines()
    assert "cat" in ours
    assert ours.split(":")[1] == theirs.split(":")[1]
    assert difference == "The largest difference among 1000 logits is 0."
