"""The rules for one election, slowly and in exact arithmetic.

`ballots` is a list of (whole weight, list of Fractions), without absent members.
`order` lists the classes as the tie-break prefers them.
"""

from fractions import Fraction
from math import prod
from statistics import median


def best(order, total):
    return max(order, key=total)  # max keeps the first of equals


def first_choices(ballots, standing):
    votes = dict.fromkeys(standing, Fraction(0))
    for weight, scores in ballots:
        highest = max(scores[c] for c in standing)
        top = [c for c in standing if scores[c] == highest]
        for c in top:
            votes[c] += Fraction(weight, len(top))
    return votes


def margin(ballots, a, b):
    return sum(w * ((s[a] > s[b]) - (s[a] < s[b])) for w, s in ballots)


def duel(ballots, order, a, b):
    if margin(ballots, a, b) == 0:
        return min(a, b, key=order.index)
    return a if margin(ballots, a, b) > 0 else b


def half(ballots):
    return Fraction(sum(weight for weight, _ in ballots), 2)


def plurality(ballots, order):
    return best(order, first_choices(ballots, order).get)


def majority(ballots, order):
    leader = plurality(ballots, order)
    return leader if first_choices(ballots, order)[leader] > half(ballots) else -1


def amendment(ballots, order):
    champion = 0
    for challenger in range(1, len(order)):
        champion = duel(ballots, order, champion, challenger)
    return champion


def runoff(ballots, order):
    votes = first_choices(ballots, order)
    first = best(order, votes.get)
    second = best([c for c in order if c != first], votes.get)
    return duel(ballots, order, first, second)


def condorcet(ballots, order):
    def points(a):
        margins = [margin(ballots, a, b) for b in range(len(ballots[0][1])) if b != a]
        return sum((m > 0) + Fraction(m == 0, 2) for m in margins)

    return best(order, points)


def mid_rank(scores, c):
    places = [i for i, s in enumerate(sorted(scores, reverse=True)) if s == scores[c]]
    return 1 + Fraction(sum(places), len(places))


def borda(ballots, order):
    return best(order, lambda c: -sum(w * mid_rank(s, c) for w, s in ballots))


def rrf(ballots, order):
    return best(order, lambda c: sum(w / (60 + mid_rank(s, c)) for w, s in ballots))


def stv(ballots, order):
    standing = list(order)
    while True:
        votes = first_choices(ballots, standing)
        if max(votes.values()) > half(ballots):
            return best(standing, votes.get)
        standing.remove(min(reversed(standing), key=votes.get))


def by_confidence(total):
    return lambda ballots, order: best(
        order, lambda c: total([(w, s[c]) for w, s in ballots])
    )


RULES = {
    "plurality": plurality,
    "majority": majority,
    "amendment": amendment,
    "runoff": runoff,
    "condorcet": condorcet,
    "borda": borda,
    "rrf": rrf,
    "stv": stv,
    "pandemonium": by_confidence(lambda cast: max(w * s for w, s in cast)),
    "sum": by_confidence(lambda cast: sum(w * s for w, s in cast)),
    "product": by_confidence(
        lambda cast: prod(max(s, Fraction(1, 10**15)) ** w for w, s in cast)
    ),
    "min": by_confidence(lambda cast: min(s for _, s in cast)),
    "median": by_confidence(lambda cast: median(s for w, s in cast for _ in range(w))),
}


def ranking(rule, ballots, order):
    """Return all the classes, best first."""
    winner, votes = RULES[rule](ballots, order), first_choices(ballots, order)
    by_votes = sorted(order, key=lambda c: -votes[c])
    if winner == -1:
        return [-1] * len(order)
    if rule in ("plurality", "majority"):
        return by_votes
    if rule == "runoff":
        return [winner, *(c for c in by_votes if c != winner)]
    standing, out = list(order), []
    if rule == "amendment":
        champion = 0
        for challenger in range(1, len(order)):
            pair, champion = (
                {champion, challenger},
                duel(ballots, order, champion, challenger),
            )
            out += pair - {champion}
        return [champion, *out[::-1]]
    if rule == "stv":
        while max((votes := first_choices(ballots, standing)).values()) <= half(
            ballots
        ):
            out.append(min(reversed(standing), key=votes.get))
            standing.remove(out[-1])
        return sorted(standing, key=lambda c: -votes[c]) + out[::-1]
    while standing:
        out.append(RULES[rule](ballots, standing))
        standing.remove(out[-1])
    return out


def elections(tenths, weights):
    """Yield each sample's ballots."""
    for i in range(tenths.shape[1]):
        own = weights if weights.ndim == 1 else weights[:, i]
        yield [
            (int(weight), [Fraction(int(t), 10) for t in scores])
            for weight, scores in zip(own, tenths[:, i], strict=True)
            if weight
        ]


def confidence_order(ballots):
    classes = range(len(ballots[0][1]))
    return sorted(classes, key=lambda c: -sum(w * s[c] for w, s in ballots))
