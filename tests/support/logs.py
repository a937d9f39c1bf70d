"""Made-up personal data, written as people write it."""

import random

_WIDE = str.maketrans("0123456789-", "０１２３４５６７８９－")


def digits(rng, count):
    return "".join(rng.choices("0123456789", k=count))


def personal_value(rng: random.Random):
    """Its spellings. A search for the first, which has no separators, must find nothing."""
    kind = rng.choice(["mobile", "mobile", "landline", "card", "resident", "email"])
    if kind == "email":
        address = f"user{digits(rng, 7)}@example.co.kr"
        return [address, address.upper()]
    if kind == "card":
        body = rng.choice("459") + digits(rng, 14)
        total = sum(sum(divmod(int(d) * (2 - n % 2), 10)) for n, d in enumerate(body))
        number = f"{body}{-total % 10}"
        parts, gaps = [number[n : n + 4] for n in range(0, 16, 4)], ["", "-", " "]
    elif kind == "resident":
        birth = f"{rng.randint(40, 87)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"
        parts, gaps = [birth, rng.choice("1256") + digits(rng, 6)], ["", "-", " - "]
    else:
        area = "010" if kind == "mobile" else rng.choice(["02", "031", "051", "070"])
        parts, gaps = [area, rng.choice("23456789") + digits(rng, 3), digits(rng, 4)], ["", *"-. "]
    spellings = [gap.join(parts) for gap in gaps]
    spellings.append(spellings[1].translate(_WIDE))
    if kind in ("mobile", "landline"):
        spellings += [f"+82 {spellings[1][1:]}", f"+82{spellings[0][1:]}"]
    return spellings
