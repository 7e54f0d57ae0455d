"""paginate() over generated APIs: a list is right, or it raises.

An API here is a store of items, a way to name a position in it, and what its
replies say.  The right answer comes from the store alone.
"""

import random
from collections import Counter

import pytest

from harness.recorder import Reply, describe, operation

SEED, COUNT, BATCH = 20261, 1000, 250

# The parameter, and the first position.  "key" goes on after an item, and "token"
# hides an offset.
POSITIONS = {
    "page1": ("page", 1),
    "page0": ("page", 0),
    "offset0": ("offset", 0),
    "offset1": ("startIndex", 1),
    "id": ("starting_after", None),
    "key": ("cursor", None),
    "token": ("pageToken", None),
}
LIES = ("high", "low", "zero", "this page")
CHANGES = ("add first", "add last", "remove", "move first", "move last")

SCRIPT = """
from api import functions
from mce import paginate
result = []
for name, number in cases:
    try:
        fn = FUNCTIONS[name]
        result.append([item["n"] for item in paginate(fn, api=number)])
    except RuntimeError as error:
        result.append(str(error))
""".replace(
    "FUNCTIONS", f"dict({', '.join(f'{n}=functions.by_{n}' for n in POSITIONS)})"
)


class Api:
    def __init__(self, number):
        self.random = rng = random.Random(f"{SEED} {number}")
        self.number = number
        self.position = rng.choice(list(POSITIONS))
        self.size = rng.choice([1, 2, 3, 5, 10])
        self.store = list(range(rng.choice([0, 1, self.size * 2, rng.randrange(32)])))
        self.lasting = set(self.store)
        self.known = set(self.store)
        self.has_ids = self.position == "id" or rng.random() < 0.75
        self.list_key = rng.choice(["items", "data", "widgets", None])
        self.holder = rng.choice([None, "meta", "pagination"])
        self.next_as = rng.choice(["field", "url", "link"])
        self.has_flag = rng.random() < 0.3
        self.has_total = rng.random() < 0.5
        self.ends_with_null = rng.random() < 0.5
        self.past_the_end = rng.choice(["empty", "empty", 404])
        self.sizes = rng.choice(["even", "even", "uneven", "empty"])
        self.fault = rng.choice([None] * 7 + ["cap", "stuck", *LIES, *CHANGES])
        self.fault_at = rng.randrange(1, 4)
        self.calls = 0

        if self.position not in ("key", "token") and rng.random() < 0.6:
            self.next_as = None

        if self.list_key is None:
            self.has_flag = False

        self._make_knowable()
        self.cuts = [0]

        while self.cuts[-1] < 64:
            self.cuts.append(self.cuts[-1] + self._page_size())

    def _make_knowable(self):
        """Leaves out the APIs whose replies are the same as those of a right one."""
        is_shifted = self.position not in ("key", "id")

        if self.fault in (*LIES, "cap") or (self.fault == "remove" and is_shifted):
            self.has_total = True

        # An item that moves behind a key, or has no id, leaves no trace.
        if self.fault in CHANGES:
            self.has_ids = True

            if not is_shifted and self.fault.startswith("move"):
                self.fault = "remove"

        # An empty page is the end, unless it says otherwise and has a successor.
        can_pass = self.position in ("page0", "page1") or self.next_as
        is_said = self.has_flag or self.next_as

        if self.sizes == "empty" and not (can_pass and is_said):
            self.sizes = "uneven"

        if self.sizes == "empty" and self.position[:4] not in ("page", "toke"):
            self.sizes = "uneven"

    def _page_size(self):
        least = {"even": self.size, "uneven": 1, "empty": 0}[self.sizes]
        return self.random.randint(least, self.size)

    def _change(self):
        store, item = self.store, self.random.choice(self.store)

        if self.fault.startswith("add"):
            first = self.fault == "add first"
            new = [(-9 if first else 100) + n for n in range(self.random.randint(1, 3))]
            self.store = new + store if first else store + new
            self.known.update(new)
            return

        store.remove(item)

        if self.fault == "remove":
            self.lasting.remove(item)
        else:
            store.insert(0 if self.fault == "move first" else len(store), item)

    def _slice(self, given):
        """The start and the end of the page, and the position after it."""
        first = POSITIONS[self.position][1]

        if self.position in ("page0", "page1", "token"):
            index = 0 if given is None else int(given.strip("t=")) - (first or 0)
            index = min(index, len(self.cuts) - 2)
            after = f"t{index + 1}=" if first is None else index + 1 + first
            return self.cuts[index], self.cuts[index + 1], after

        size = random.Random(f"{self.number} {given or first}").randint(1, self.size)
        size = self.size if self.sizes == "even" else size

        if first is not None:
            start = 0 if given is None else int(given) - first
            return start, start + size, start + size + first

        start = sum(given is not None and n <= int(given[1:]) for n in self.store)
        page = self.store[start : start + size]
        return start, start + size, page and f"w{page[-1]}"

    def answer(self, request, base_url):
        self.calls += 1
        name = POSITIONS[self.position][0]
        given = request.params.get(name, [None])[0]

        if self.fault in CHANGES and self.calls == self.fault_at + 1 and self.store:
            self._change()

        start, end, after = self._slice(None if self.fault == "stuck" else given)
        reach = self.size * self.fault_at if self.fault == "cap" else len(self.store)
        reach = min(reach, len(self.store))
        page = self.store[start : min(end, reach)]
        after = after if end < reach else None

        if given and start >= reach > 0 and self.past_the_end == 404:
            return Reply("no such page", 404)

        items = [{"n": n} | ({"id": f"w{n}"} if self.has_ids else {}) for n in page]
        facts, headers = {}, {}
        url = after and f"{base_url}{request.path}?{name}={after}"

        if self.has_total:
            total = len(self.store)
            lies = dict(zip(LIES, (total + 4, total // 2, 0, len(page)), strict=True))
            facts["total"] = lies.get(self.fault, total)

        if self.has_flag:
            facts["has_more"] = after is not None

        if self.next_as == "link":
            headers = {"Link": f'<{url}>; rel="next"'} if url else {}
        elif self.next_as and (after is not None or self.ends_with_null):
            key = {"page": "next_page", "offset": "next_offset"}.get(
                name, "next_cursor"
            )
            facts |= {"next_url": url} if self.next_as == "url" else {key: after}

        if self.list_key is None:
            for key, value in facts.items():
                text = "" if value is None else str(value)
                headers["X-" + key.replace("_", "-")] = text
            return Reply(items, headers=headers)

        body = {self.holder: facts} if self.holder else facts
        return Reply({self.list_key: items} | body, headers=headers)

    def is_right(self, got):
        """Each item that was there throughout, and no item twice."""
        if self.fault not in CHANGES:
            return got == self.store

        return len(got) == len(set(got)) and self.lasting <= set(got) <= self.known

    def __repr__(self):
        hidden = ("random", "cuts", "known", "lasting")
        return str({k: v for k, v in vars(self).items() if k not in hidden})


@pytest.fixture
def stack(make_stack, recorder):
    description = describe(
        *(
            operation(f"by_{name}", "GET", f"/{name}/{{api}}", (parameter,))
            for name, (parameter, _) in POSITIONS.items()
        )
    )
    server = {"name": "api", "description": description, "base_url": recorder.url}
    env = {
        "MCE_SANDBOX_MODE": "warm",
        "MCE_SANDBOX_CPU_PERCENT": 100,
        "MCE_MAX_CALLS": 10000,
        "MCE_MAX_OUTPUT_SIZE_BYTES": 1 << 20,
        "MCE_EXECUTION_TIMEOUT_SECONDS": 120,
    }
    return make_stack([server], env)


def test_no_list_is_wrong_without_an_error(stack, recorder):
    apis = [Api(number) for number in range(COUNT)]
    recorder.on("*", lambda r: apis[int(r.path.split("/")[2])].answer(r, recorder.url))
    outcomes = []

    for start in range(0, COUNT, BATCH):
        cases = [(api.position, api.number) for api in apis[start : start + BATCH]]
        result = stack.execute(f"cases = {cases}{SCRIPT}")
        assert result["success"], result
        outcomes += result["data"]

    counts, wrong, needless = Counter(), [], []

    for api, got in zip(apis, outcomes, strict=True):
        raised = isinstance(got, str)
        verdict = "raised" if raised else "right" if api.is_right(got) else "wrong"
        counts["faulty" if api.fault else "well-behaved", verdict] += 1
        wrong += [(api, got)] * (verdict == "wrong")
        needless += [(api, got)] * (raised and api.fault in (None, "zero"))

    print(f"{COUNT} APIs, {len(recorder.requests)} requests: {sorted(counts.items())}")
    assert not wrong, "\n".join(map(str, wrong[:12]))
    assert not needless, "\n".join(map(str, needless[:12]))
    assert min(counts["faulty", "raised"], counts["faulty", "right"]) > COUNT // 10
