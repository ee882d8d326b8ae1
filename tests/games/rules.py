"""Each kind of rule: as the package is given it, and as a plain function of so many choices."""

from bergm_jax import games


def chair_and_one(yes):
    return yes[0] and (yes[1] or yes[2])


def disagreement(yes):
    return yes[0] != yes[1]


RULES = {
    "unilateral": ("unilateral", all, 1),
    "epibolic": ("epibolic", any, 2),
    "symphonic": ("symphonic", all, 2),
    "3-of-4": (games.k_of_l(3, 4), lambda yes: sum(yes) >= 3, 4),
    "chair": (games.Rule(chair_and_one, 3), chair_and_one, 3),
    "not monotone": (games.Rule(disagreement, 2), disagreement, 2),
}


def game_under(rule, utility, network, **options):
    """Beyond a tie's two ends, the first two nodes are its controllers."""
    control, _, size = RULES[rule]
    controllers = (lambda source, target: (source, target, 0, 1)[:size]) if size > 2 else None
    return games.Game(utility, network, control=control, controllers=controllers, **options)
