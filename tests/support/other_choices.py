"""Making the scheduler take candidates that are not its cheapest, all of which must give the same values."""

import random
from unittest import mock

from aliquot.schedule.auto.choices import MOST_RANKS, Choices


def other_choices(seed):
    """A context in which half of the decisions take a random candidate. The same decision always takes the same."""
    pick = Choices.pick

    def pick_another(choices, decision, candidates):
        chance = random.Random(f"{seed} {decision}")
        choices.ranks[decision] = chance.choice([0, 0, chance.randrange(4), chance.randrange(MOST_RANKS)])
        return pick(choices, decision, candidates)

    return mock.patch.object(Choices, "pick", pick_another)
